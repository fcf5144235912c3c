import type { Throttler, ThrottlerEvents, Ticket } from '../index.js';
import { describeValue } from './format.js';
import type { Mask } from './mask.js';
import type { InspectorOptions } from './options.js';
import { copyFacts, enterPhase, newRow, noteReply, type Row } from './row.js';

export interface Totals {
  /** Attempts, each item of a bulk call included. */
  attempts: number;
  /** The network calls that carried them. */
  calls: number;
}

/** Turns a throttler's events into rows. It never asks for a result or a body: those are the caller's. */
export interface Recorder {
  /** Every unfinished request and the latest finished ones. A row moves to the end when it first leaves the queue. */
  readonly rows: ReadonlySet<Row>;
  readonly totals: Readonly<Totals>;
  /** The latest fault of storage or a hook. */
  readonly fault: string | undefined;
  /** Grows when the rows have changed, once a sample, so that frames in between need not go through them all. */
  readonly version: number;
  /** Asks each waiting request for its reason, of which no event tells. */
  sample(): void;
  /** Forgets the finished requests. */
  clear(): void;
  stop(): void;
}

export function createRecorder(
  throttler: Throttler,
  mask: Mask,
  { history = 1000 }: InspectorOptions,
  onUserChange: () => void,
): Recorder {
  const rows = new Set<Row>();
  const unfinished = new Map<Ticket<unknown>, Row>();
  const finished = new Set<Row>();
  const totals: Totals = { attempts: 0, calls: 0 };
  let fault: string | undefined;
  let version = 0;
  let hasChanged = false;
  let lastBatch: number | undefined;
  let knownUser = throttler.user();
  let isChangingUser = false;

  /** Without `waited`, the request was found some way through its life. */
  function add(ticket: Ticket<unknown>, waited?: number): Row {
    const isRunning = waited === undefined && ticket.state === 'running';
    const row = newRow(ticket, mask, performance.now() - (waited ?? 0), isRunning);
    rows.add(row);
    unfinished.set(ticket, row);
    hasChanged = true;
    return row;
  }

  function trim(size: number): void {
    for (const row of finished) {
      if (finished.size <= size) break;
      finished.delete(row);
      rows.delete(row);
    }
  }

  function clear(): void {
    trim(0);
    totals.attempts = totals.calls = 0;
    fault = undefined;
    version++;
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

  function followUser(): void {
    const previous = knownUser;
    knownUser = throttler.user();
    if (knownUser !== previous) startOver();
  }

  function sample(): void {
    followUser();
    const now = performance.now();
    for (const ticket of throttler.tickets()) {
      const row = unfinished.get(ticket) ?? add(ticket);
      if (ticket.state !== 'waiting') continue;
      const phase = ticket.blockedBy ?? 'queued';
      if (phase !== row.phase) hasChanged = true;
      enterPhase(row, phase, now);
    }
    if (hasChanged) version++;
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
      update(row, event, performance.now());
      hasChanged = true;
    });
  }

  const stops = [
    throttler.on('queued', ({ ticket, waited }) => {
      followUser();
      if (!isChangingUser && !unfinished.has(ticket)) add(ticket, waited);
    }),
    follow('started', (row, { batch }, now) => {
      // A row that was made in mid-attempt has counted this one.
      if (row.phase !== 'running') row.attempts++;
      enterPhase(row, 'running', now);
      totals.attempts++;
      // The items of a bulk call start one straight after another.
      if (batch === undefined || batch !== lastBatch) totals.calls++;
      row.batch = lastBatch = batch;
    }),
    follow('retrying', (row, { ticket, response, error }, now) => {
      noteReply(row, mask, response, error);
      enterPhase(row, ticket.blockedBy ?? 'queued', now);
    }),
    follow('finished', (row, { ticket, response, error, reason }, now) => {
      const hasFailed = noteReply(row, mask, response, error) || ticket.state === 'failed';
      copyFacts(row, mask);
      Object.assign(row, { phase: hasFailed ? 'failed' : 'done', end: now, reason, ticket: undefined });
      unfinished.delete(ticket);
      finished.add(row);
      trim(history);
    }),
    throttler.on('error', ({ error }) => (fault = mask.text(describeValue(error)))),
  ];
  for (const ticket of throttler.tickets()) add(ticket);

  return {
    rows,
    totals,
    get fault() {
      return fault;
    },
    get version() {
      return version;
    },
    sample,
    clear,
    stop: () => stops.forEach((stop) => stop()),
  };
}
