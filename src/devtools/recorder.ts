import type { StoredRequest, Throttler, ThrottlerEvents, Ticket } from '../index.js';
import { joinCall, noteAnswer, type BulkCall } from './calls.js';
import type { Mask } from './mask.js';
import { operationOf } from './operation.js';
import type { InspectorOptions } from './options.js';
import { isOnNetwork, waitOf, type Ending, type Phase } from './phases.js';
import { copyFacts, copyMarks, enterPhase, newRow, noteReply, type Row } from './row.js';

/** Turns a throttler's events into rows. It never asks for a result or a body: those are the caller's. */
export interface Recorder {
  /** Every unfinished request and the latest finished ones. A row moves to the end when it first leaves the queue. */
  readonly rows: ReadonlySet<Row>;
  /** Attempts, each item of a bulk call and each shared read included, and the network calls that carried them. */
  readonly totals: Readonly<{ attempts: number; calls: number }>;
  /** How many finished requests no longer fit the history, by how they ended. */
  readonly dropped: ReadonlyMap<Phase, number>;
  /** How many requests it has seen since it was cleared, the dropped ones included. */
  size(): number;
  /** The latest fault of `user()`, storage or a hook. */
  fault(): string | undefined;
  /** Grows when the rows have changed, once a sample, so that frames in between need not go through them all. */
  version: number;
  /** Asks each waiting request for its reason, of which no event tells. */
  sample(): void;
  /** Forgets the finished requests. */
  clear(): void;
}

export function createRecorder(
  throttler: Throttler,
  mask: Mask,
  { history = 1000 }: InspectorOptions,
  onUserChange: () => void,
  signal: AbortSignal,
): Recorder {
  const rows = new Set<Row>();
  const unfinished = new Map<Ticket<unknown>, Row>();
  // Apart, so that a thousand successes do not push out the one failure.
  const finished: Record<Ending, Set<Row>> = { done: new Set(), failed: new Set(), aborted: new Set() };
  const dropped = new Map<Phase, number>();
  const totals = { attempts: 0, calls: 0 };
  const size = (): number => [...dropped.values()].reduce((sum, count) => sum + count, rows.size);
  const fault = (): string | undefined => userFault ?? lastError;
  const recorder: Recorder = { rows, totals, dropped, version: 0, size, fault, sample, clear };
  let lastError: string | undefined;
  let userFault: string | undefined;
  let stored: Promise<StoredRequest[]> | undefined;
  let latestCall: BulkCall | undefined;
  let hasChanged = false;
  let knownUser = readUser();
  let isChangingUser = false;

  /** `undefined` while the app's function throws. */
  function readUser(): string | null | undefined {
    try {
      userFault = undefined;
      return throttler.user();
    } catch (error) {
      userFault = `The app's user() throws: ${mask.value(error)}`;
      return undefined;
    }
  }

  function add(ticket: Ticket<unknown>, waited?: number): Row {
    const row = newRow(ticket, mask, waited);
    rows.add(row);
    unfinished.set(ticket, row);
    hasChanged = true;
    if (ticket.isRestored && /graphql|gql/i.test(row.url)) void nameRestored(row, ticket.id).catch(() => {});
    return row;
  }

  /** A restored write's body is on the disk alone. Those that are restored together share one reading. */
  async function nameRestored(row: Row, id: string): Promise<void> {
    stored ??= throttler.stored().finally(() => (stored = undefined));
    row.operation = operationOf(row.url, await (await stored).find((entry) => entry.id === id)?.request.text());
    hasChanged = true;
  }

  function trim(kept: Set<Row>, most: number): void {
    for (const row of kept) {
      if (kept.size <= most) break;
      kept.delete(row);
      rows.delete(row);
      dropped.set(row.phase, (dropped.get(row.phase) ?? 0) + 1);
    }
  }

  function clear(): void {
    for (const kept of Object.values(finished)) trim(kept, 0);
    dropped.clear();
    totals.attempts = totals.calls = 0;
    lastError = undefined;
    recorder.version++;
  }

  function startOver(): void {
    clear();
    rows.clear();
    unfinished.clear();
    for (const ticket of throttler.tickets()) add(ticket);
    // Events come a microtask late, so those already on their way may be about the previous user's requests.
    isChangingUser = true;
    queueMicrotask(() => (isChangingUser = false));
    onUserChange();
  }

  /** Returns whether the user is known, without which `tickets()` throws. */
  function followUser(): boolean {
    const user = readUser();
    if (user === undefined) return false;
    const isAnother = user !== knownUser;
    knownUser = user;
    if (isAnother) startOver();
    return true;
  }

  function sample(): void {
    const now = performance.now();
    for (const ticket of followUser() ? throttler.tickets() : unfinished.keys()) {
      const row = unfinished.get(ticket) ?? add(ticket);
      const sent = ticket.isStreaming ? 'streaming' : row.phase;
      const phase = ticket.state === 'waiting' ? waitOf(ticket) : sent;
      if (copyMarks(row, ticket) || phase !== row.phase) hasChanged = true;
      enterPhase(row, phase, now);
    }
    if (hasChanged) recorder.version++;
    hasChanged = false;
  }

  /** Listens for the requests that have a row, which another user's have not. */
  function follow<Type extends 'started' | 'retrying' | 'finished'>(
    type: Type,
    update: (row: Row, event: ThrottlerEvents[Type], now: number) => void,
  ): () => void {
    return throttler.on(type, (event) => {
      const row = unfinished.get(event.ticket);
      if (!row) return;
      if (!row.hasLeft && rows.delete(row)) rows.add(row);
      row.hasLeft = true;
      const now = performance.now();
      if (type !== 'started' && isOnNetwork(row.phase) && row.call) noteAnswer(row.call, now);
      copyMarks(row, event.ticket);
      update(row, event, now);
      hasChanged = true;
    });
  }

  const stops = [
    throttler.on('queued', ({ ticket, waited }) => {
      followUser();
      if (!isChangingUser && !unfinished.has(ticket)) add(ticket, waited);
    }),
    follow('started', (row, { batch }, now) => {
      enterPhase(row, 'running', now);
      row.call = latestCall = batch === undefined ? undefined : joinCall(latestCall, batch, now);
      totals.attempts++;
      if (!row.call || row.call.size === 1) totals.calls++;
    }),
    follow('retrying', (row, event, now) => {
      noteReply(row, mask, event);
      enterPhase(row, waitOf(event.ticket), now);
    }),
    follow('finished', (row, event, now) => {
      const { ticket, response, reason } = event;
      const phase = noteReply(row, mask, event);
      if (row.isShared && response && !row.attempts) totals.attempts++;
      copyFacts(row, ticket, mask);
      Object.assign(row, { phase, end: now, reason, ticket: undefined });
      unfinished.delete(ticket);
      trim(finished[phase].add(row), history);
    }),
    throttler.on('error', ({ error }) => (lastError = mask.value(error))),
  ];
  for (const stop of stops) signal.addEventListener('abort', stop);
  if (knownUser !== undefined) for (const ticket of throttler.tickets()) add(ticket);

  return recorder;
}
