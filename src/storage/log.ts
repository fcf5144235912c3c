import type { Host } from '../queue/host.js';
import { StorageError } from '../request/errors.js';
import { compact } from './compaction.js';
import { createDatabase, type Transaction } from './database.js';
import { createDraft, rowsOf, unwatched, type Draft, type OpenDraft } from './draft.js';
import type { Change, LogRow } from './format.js';

/**
 * A table that all tabs share, kept as a log of changes. Each transaction first replays the rows that this tab has
 * not seen, so all that it decides is decided on the current table, in memory.
 */
export interface Log {
  readonly table: Map<string, unknown>;
  /** Hears of each key with this prefix that has changed, in any tab. */
  watch<Value>(prefix: string, watcher: (id: string, value: Value | undefined) => void): void;
  /** Steps that are asked for together share one transaction. A step is synchronous, but for reading bodies. */
  transact<Result>(step: (draft: Draft) => Result | Promise<Result>, isDurable?: boolean): Promise<Result>;
  /** Writes without reading first, which is what survives an immediate reload. The table follows soon after. */
  append(step: (draft: Draft) => void): Promise<void>;
  /** The host's serial when the last complete replay began. */
  replayedAt: number;
  /** The watchers are being told of what a new connection found. */
  isReconnecting: boolean;
  close(): Promise<void>;
}

interface Step {
  run(draft: Draft): void;
  isDurable?: boolean;
  resolve(): void;
  reject(error: unknown): void;
}

const ROWS_PER_READ = 8;
const CHANGES_PER_BREATH = 500;
const SPARE_CHANGES = 200;
const IDLE_CATCH_UP = 100;

export function createLog(name: string, host: Host): Log {
  const { clock } = host;
  const database = createDatabase(name, clock);
  // On a server there are no tabs to tell, and an open channel would keep the process alive.
  const channel = globalThis.indexedDB ? new BroadcastChannel(name) : undefined;
  const table = new Map<string, unknown>();
  const watchers: [string, (id: string, value: never) => void][] = [];
  const untold = new Set<string>();
  const steps: Step[] = [];
  let running: Promise<void> | undefined;
  let cursor = 0;
  let connection = 0;
  /** What the log holds beyond the table, in changes or thousands of bytes. */
  let waste = 0;
  let isClosed = false;
  let isCatchingUp = false;

  function apply(changes: Change[]): void {
    for (const [key, value] of changes) {
      const old = table.get(key) as { size?: number } | undefined;
      if (old) waste += 1 + ((value === undefined && old.size) || 0) / 1000;
      // Watchers hear of keys in the table's order.
      if (!table.has(key)) untold.delete(key);
      untold.add(key);
      if (value === undefined) table.delete(key);
      else table.set(key, value);
    }
  }

  function tell(most: number): void {
    for (const key of untold) {
      if (!most--) return;
      untold.delete(key);
      for (const [prefix, watcher] of watchers)
        if (key.startsWith(prefix)) watcher(key.slice(prefix.length), table.get(key) as never);
    }
  }

  function startAfresh(): void {
    apply([...table.keys()].map((key) => [key]));
    waste = 0;
  }

  function replayRow(tx: Transaction, row: LogRow): void {
    cursor = row.serial!;
    if (!Array.isArray(row.changes) || !row.changes.every((change) => typeof change?.[0] === 'string')) {
      unwatched(tx.objectStore('packs').put(row as never, cursor));
      return host.emit?.('error', undefined, {
        error: new StorageError('a row of the database cannot be read, and is set aside'),
      });
    }
    if (row.isSnapshot) startAfresh();
    if (Number.isFinite(row.time)) clock.reach(row.time);
    apply(row.changes);
  }

  async function replay(tx: Transaction, progress: () => void): Promise<void> {
    const store = tx.objectStore('log');
    const { serial } = host;
    if (connection !== database.connections) {
      log.isReconnecting = true;
      connection = database.connections;
      cursor = 0;
      startAfresh();
    }
    for (let rows: LogRow[] | undefined; !rows || rows.length === ROWS_PER_READ || untold.size; progress()) {
      rows = await store.getAll(IDBKeyRange.lowerBound(cursor, true), ROWS_PER_READ);
      for (const row of rows) replayRow(tx, row);
      if (rows.length < ROWS_PER_READ) tell(CHANGES_PER_BREATH);
    }
    log.replayedAt = serial;
    log.isReconnecting = false;
  }

  function addRows(tx: Transaction, draft: OpenDraft): Promise<number> | undefined {
    let last: Promise<number> | undefined;
    for (const changes of rowsOf(draft.changes))
      unwatched((last = tx.objectStore('log').add({ time: clock.now(), changes })));
    return last;
  }

  function broadcast(): void {
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a channel has no target origin
    if (!isClosed) channel?.postMessage(0);
  }

  async function runSteps(): Promise<void> {
    const taken: Step[] = [];
    let draft: OpenDraft | undefined;
    let last: Promise<number> | number | undefined;
    try {
      await database.write(
        steps.some((step) => step.isDurable),
        async (tx, progress) => {
          await replay(tx, progress);
          draft = createDraft(tx, table);
          // A step may ask for more steps, which join in.
          for (const step of steps) {
            taken.push(step);
            step.run(draft);
          }
          steps.length = 0;
          draft.seal();
          const isDue = draft.shouldScrub || (draft.changes.length && waste > table.size + SPARE_CHANGES);
          last = isDue ? await compact(tx, table, draft, clock.now(), progress) : addRows(tx, draft);
        },
      );
      apply(draft!.changes);
      if (typeof last === 'number') waste = 0;
      if (last) broadcast();
      cursor = (await last) ?? cursor;
      tell(Infinity);
      for (const step of taken) step.resolve();
    } catch (error) {
      host.emit?.('error', undefined, { error });
      for (const step of [...taken, ...steps.splice(0)]) step.reject(error);
    }
  }

  async function drain(): Promise<void> {
    while (steps.length) await runSteps();
    running = undefined;
  }

  const transact: Log['transact'] = (step, isDurable) =>
    new Promise((resolve, reject) => {
      if (isClosed) throw new StorageError('the throttler is closed');
      let result: ReturnType<typeof step>;
      const run = (draft: Draft): void => {
        result = step(draft);
        if (result instanceof Promise) unwatched(result);
      };
      steps.push({ run, isDurable, resolve: () => resolve(result), reject });
      running ??= drain();
    });

  const catchUp = (): void => unwatched(transact(() => (isCatchingUp = false)));

  channel?.addEventListener('message', () => {
    // A tab with nothing to send need not contend for the database on every change.
    if (host.jobs.size) catchUp();
    else if (!isCatchingUp) clock.at(clock.now() + IDLE_CATCH_UP, catchUp);
    isCatchingUp = true;
  });

  const log: Log = {
    table,
    transact,
    replayedAt: 0,
    isReconnecting: false,
    watch: (prefix, watcher) => void watchers.push([prefix, watcher as never]),
    async append(step) {
      await database.write(true, (tx) => {
        const draft = createDraft(tx, table);
        step(draft);
        draft.seal();
        void addRows(tx, draft);
      });
      broadcast();
      catchUp();
    },
    async close() {
      isClosed = true;
      channel?.close();
      await running;
      database.close();
    },
  };
  return log;
}
