import { purposeOf, type FailureReason, type ThrottlerEvents, type Ticket } from '../index.js';
import type { BulkCall } from './calls.js';
import type { HeaderList, Mask } from './mask.js';
import { operationOf } from './operation.js';
import { isOnNetwork, PHASES, type Ending, type Phase } from './phases.js';
import type { Span, Timeline } from './timeline.js';

/** What is known of one request. All of its text is masked. */
export interface Row extends Timeline {
  readonly method: string;
  readonly url: string;
  /** Its GraphQL operation, or the setting that it was made for. */
  operation?: string;
  phase: Phase;
  /** It has been sent since it was listed, or has ended. */
  hasLeft: boolean;
  /** Let go at the end, since a ticket holds on to the bodies. What the row needs of it is copied below. */
  ticket?: Ticket<unknown>;
  attempts: number;
  priority: number;
  storage?: 'stored' | 'restored';
  isShared?: boolean;
  /** The percentage of its body that the attempt under way has sent. */
  uploaded?: number;
  headers?: HeaderList;
  meta?: string;
  /** What is said of the breaker that holds it. It stays through a trial, during which the breaker is still open. */
  breaker?: string;
  /** The bulk call of its last attempt. */
  call?: BulkCall;
  result?: string;
  error?: string;
  reason?: FailureReason;
  replyHeaders?: HeaderList;
}

const MAX_SPANS = 40;
/** The reason for a wait is known only a moment after the wait began. */
const SETTLING_TIME = 300;

/** Without `waited`, the request was found some way through its life. */
export function newRow(ticket: Ticket<unknown>, mask: Mask, waited?: number): Row {
  const { method, url, body } = ticket.request;
  const hasLeft = waited === undefined && ticket.state === 'running';
  const phase = hasLeft ? 'running' : 'queued';
  const now = performance.now();
  const spans: Span[] = [{ phase: ticket.isRestored && waited ? 'earlier' : phase, start: now - (waited ?? 0) }];
  if (spans[0]!.phase === 'earlier') spans.push({ phase, start: now });
  const row: Row = { ticket, method, url: mask.text(url), phase, spans, hasLeft, attempts: 0, priority: 0 };
  row.operation = purposeOf(ticket) ?? operationOf(url, body);
  copyMarks(row, ticket);
  return row;
}

/** Copies what the list shows, and returns whether any of it has changed. */
export function copyMarks(row: Row, ticket: Ticket<unknown>): boolean {
  const { attempts, priority, isShared, progress } = ticket;
  const uploaded = progress?.total ? Math.floor((progress.loaded / progress.total) * 100) : undefined;
  const storage = ticket.isRestored ? 'restored' : ticket.isStored ? 'stored' : row.storage;
  const hasChanged =
    uploaded !== row.uploaded || priority !== row.priority || storage !== row.storage || isShared !== row.isShared;
  Object.assign(row, { attempts, priority, isShared, uploaded, storage });
  return hasChanged;
}

export function copyFacts(row: Row, ticket: Ticket<unknown>, mask: Mask): void {
  row.headers ??= mask.headers(ticket.request.headers);
  row.meta ??= mask.value(ticket.meta);
}

export function enterPhase(row: Row, phase: Phase, now: number): void {
  if (phase === row.phase) return;
  row.phase = phase;
  if (phase !== 'queued' && phase !== 'running') row.breaker = undefined;
  const last = row.spans.at(-1)!;
  if (last.phase === 'queued' && phase !== 'running' && now - last.start < SETTLING_TIME) last.phase = phase;
  // The first span stays, because it holds the start.
  else if (row.spans.push({ phase, start: now }) > MAX_SPANS) row.spans.splice(1, 1);
}

/** The word for a request that the app itself has ended. */
function abortOf({ isAborted }: Ticket<unknown>, errorName: string | undefined): string | undefined {
  if (isAborted) return errorName === 'StorageError' ? 'discarded' : 'aborted';
  return errorName === 'ReplacedError' ? 'replaced' : undefined;
}

/** Notes what an attempt or the whole request came to, and returns which kind of ending that is. */
export function noteReply(row: Row, mask: Mask, event: ThrottlerEvents['finished']): Ending {
  const { ticket, response, error, reason } = event;
  const name = error instanceof Error ? error.name : undefined;
  const abort = abortOf(ticket, name);
  const hasFailed = !abort && (!!reason || ticket.state === 'failed' || (response ? response.status >= 400 : !!error));
  row.result = response ? `${response.status}` : (abort ?? name);
  row.replyHeaders = response && mask.headers(response.headers);
  row.error = mask.value(error);
  const last = row.spans.at(-1)!;
  if (isOnNetwork(last.phase)) Object.assign(last, { result: row.result, hasFailed });
  if (abort) return 'aborted';
  return hasFailed ? 'failed' : 'done';
}

export const stateOf = (row: Row): string => (row.end !== undefined && row.result) || PHASES[row.phase].label;

export function marksOf({ operation, priority, storage, isShared, phase, uploaded }: Row): string {
  const upload = phase === 'running' && uploaded !== undefined && `${uploaded}% sent`;
  return [operation, priority > 0 && `↑${priority}`, storage, isShared && 'shared', upload].filter(Boolean).join(' ');
}
