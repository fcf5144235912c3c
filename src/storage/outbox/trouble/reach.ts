import type { Core } from '../../../core/feature.js';
import type { Hold, Job, Wait } from '../../../core/model.js';
import { isSafeToRepeat } from '../../../core/safety.js';
import { probe } from './probe.js';

/** Whether one API can be reached. A write that is not safe to repeat has one chance, so it goes only on an answer. */
export interface Reach {
  /** Holds a write that needs an answer first, and probes for it. */
  gate(job: Job): Wait | undefined;
  /** Whether this write has a chance. It may take a probe to tell. */
  isPromising(job: Job): Promise<boolean>;
  /** Whether the latest probe met with silence, as all do at some APIs. */
  isSilent(): boolean;
  /** The server itself has answered a request. */
  noteAnswer(): void;
  /** A request has not got through. */
  noteFailure(): void;
  /** What was heard before says nothing any more: for this job, or for all. */
  forget(job?: Job): void;
}

/** How long an answer vouches for the connection. */
const FRESH_FOR = 5000;
/** After a write has failed, an opaque answer is for this long taken for the same gateway's. */
const DOUBTED_FOR = 300_000;

export const saysOffline = (): boolean => globalThis.navigator?.onLine === false;

/** `onOutage` hears that a probe got no answer, before the writes that waited for it are let go. */
export function createReach(core: Core, hold: Hold, onOutage: () => void): Reach {
  const { clock } = core;
  const awaitingProbe = new Set<Job>();
  /** Writes that have had their answer, and wait only for a slot. Another probe could use up that very slot. */
  let cleared = new WeakSet<Job>();
  let answeredAt = 0;
  let doubtsUntil = 0;
  let isSilent = false;

  const hasJustAnswered = (): boolean => clock.now() < answeredAt + FRESH_FOR;

  async function isPromising(job: Job): Promise<boolean> {
    // A probe would take the slot that this write can use.
    if (hasJustAnswered() && isSafeToRepeat(job)) return true;
    const result = await probe(core, job, () => clock.now() > doubtsUntil || isSafeToRepeat(job));
    isSilent = result === 'silence';
    // It was the network that failed, and no gateway.
    if (isSilent) doubtsUntil = 0;
    return result === 'answer';
  }

  async function probeFor(job: Job): Promise<void> {
    const isReached = await isPromising(job);
    if (isReached) answeredAt = clock.now();
    else onOutage();
    for (const waiting of awaitingProbe) {
      if (isReached) cleared.add(waiting);
      hold.release(waiting);
    }
    awaitingProbe.clear();
  }

  function forget(job?: Job): void {
    if (job) return void cleared.delete(job);
    answeredAt = 0;
    cleared = new WeakSet();
  }

  return {
    isPromising,
    forget,
    isSilent: () => isSilent,
    gate(job) {
      // The browser's word is only a hint, so it starts a probe and settles nothing.
      if (cleared.has(job) || (!saysOffline() && isSafeToRepeat(job))) return undefined;
      if (hasJustAnswered()) return void cleared.add(job);
      if (awaitingProbe.add(job).size === 1) void probeFor(job);
      return { kind: 'wait', hold };
    },
    noteAnswer() {
      answeredAt = clock.now();
      doubtsUntil = 0;
    },
    noteFailure() {
      forget();
      doubtsUntil = clock.now() + DOUBTED_FOR;
    },
  };
}
