import type { Timeline } from './timeline.js';

/** One network call that carried several requests. */
export interface BulkCall extends Timeline {
  readonly id: number;
  /** How many it carried, whatever has become of them since. */
  size: number;
  unanswered: number;
}

/** Adds an item to the call with this id. A call's items start one after another, so only the latest can be it. */
export function joinCall(latest: BulkCall | undefined, id: number, now: number): BulkCall {
  const call: BulkCall =
    latest?.id === id ? latest : { id, size: 0, unanswered: 0, spans: [{ phase: 'running', start: now }] };
  call.size++;
  call.unanswered++;
  return call;
}

/** A call ends when its last item has an outcome. */
export function noteAnswer(call: BulkCall, now: number): void {
  if (--call.unanswered === 0) call.end = now;
}
