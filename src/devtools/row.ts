import type { Ticket } from '../index.js';
import type { HeaderList, Mask } from './mask.js';
import type { Phase } from './phases.js';
import { describeValue } from './format.js';

/** A stretch of a request's life. It lasts until the next one starts. */
export interface Span {
  phase: Phase;
  start: number;
  /** For an attempt: its status, or the name of its error. */
  result?: string;
  hasFailed?: boolean;
}

/** What is known of one request. All of its text is masked. */
export interface Row extends Facts {
  readonly method: string;
  readonly url: string;
  readonly spans: Span[];
  phase: Phase;
  attempts: number;
  /** It has been sent at least once, or has ended. */
  hasLeft: boolean;
  /** Let go at the end, since a ticket holds on to the bodies. */
  ticket?: Ticket<unknown>;
  end?: number;
  /** The bulk call of its last attempt. */
  batch?: number;
  result?: string;
  error?: string;
  reason?: string;
  replyHeaders?: HeaderList;
}

/** The part of a row that is copied from its ticket: when it is looked at, and once more at the end. */
interface Facts {
  priority: number;
  isStored: boolean;
  isRestored: boolean;
  headers?: HeaderList;
  meta?: string;
}

const MAX_SPANS = 40;
/** The reason for a wait is known only a moment after the wait began. */
const SETTLING_TIME = 300;

export function newRow(ticket: Ticket<unknown>, mask: Mask, start: number, isRunning: boolean): Row {
  const { request, priority, isStored, isRestored } = ticket;
  const phase = isRunning ? 'running' : 'queued';
  const { method, url } = request;
  return {
    ticket,
    method,
    url: mask.text(url),
    priority,
    isStored,
    isRestored,
    phase,
    spans: [{ phase, start }],
    attempts: Number(isRunning),
    hasLeft: isRunning,
  };
}

export function copyFacts(row: Row, mask: Mask): void {
  if (!row.ticket) return;
  const { request, priority, isStored, meta } = row.ticket;
  row.priority = priority;
  row.isStored ||= isStored;
  row.headers ??= mask.headers(request.headers);
  if (meta !== undefined) row.meta ??= mask.text(describeValue(meta));
}

export function enterPhase(row: Row, phase: Phase, now: number): void {
  if (phase === row.phase) return;
  row.phase = phase;
  const last = row.spans.at(-1)!;
  if (last.phase === 'queued' && phase !== 'running' && now - last.start < SETTLING_TIME) last.phase = phase;
  // The first span stays, because it holds the start.
  else if (row.spans.push({ phase, start: now }) > MAX_SPANS) row.spans.splice(1, 1);
}

/** Notes what an attempt or the whole request came to, and returns whether that is a failure. */
export function noteReply(row: Row, mask: Mask, response: Response | undefined, error: unknown): boolean {
  const hasFailed = response ? response.status >= 400 : error !== undefined;
  row.result = response ? `${response.status}` : error instanceof Error ? error.name : undefined;
  row.replyHeaders = response && mask.headers(response.headers);
  row.error = error === undefined ? undefined : mask.text(describeValue(error));
  const last = row.spans.at(-1)!;
  if (last.phase === 'running') Object.assign(last, { result: row.result, hasFailed });
  return hasFailed;
}

export const startOf = (row: Row): number => row.spans[0]!.start;

export const endOf = (row: Row, spanIndex: number, now: number): number =>
  row.spans[spanIndex + 1]?.start ?? row.end ?? now;
