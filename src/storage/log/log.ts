import { unwatched } from '../../utils/unwatched.js';
import type { Transaction } from './connection.js';
import type { Database, Transact } from './database.js';
import { createDraft, type Draft } from './draft.js';
import { eraseBodies, isWaiting, noteLeftBehind } from './erase.js';
import { openPacks, type PackCache } from './packs.js';
import { createReplica, type Replica } from './replica.js';
import { addRows } from './rows.js';
import { tableAfter, writeSnapshot } from './snapshot.js';
import type { Part } from './steps.js';

/**
 * A table that all tabs share, kept as a log of changes. No tab leads: each transaction first replays the rows that its
 * tab has not seen, so all that it decides is decided on the current table, in memory.
 */
export interface Log extends Pick<Replica, 'table' | 'watch' | 'onDeleted'> {
  /** The watchers have heard of a step's changes by the time that it resolves. */
  transact: Transact<Draft>;
  /**
   * Writes without reading first, which is what survives an immediate reload. It waits for its turn however long that
   * takes. The watchers have heard of it before any later step runs.
   */
  append(step: (draft: Draft) => void): Promise<void>;
}

/** The log may hold two dead changes for each live key, and this many more. A table with fewer keys is cheap to write afresh. */
const SPARE_CHANGES = 200;

export function openLog(database: Database, report: (error: unknown) => void): Log {
  const replica = createReplica(report);
  const { table, untidy } = replica;
  const cache: PackCache = new Map();

  async function open(tx: Transaction): Promise<Part<Draft> | undefined> {
    if (!(await replica.catchUp(tx))) return undefined;
    const packs = openPacks(tx, cache);
    const draft = createDraft(table, packs);

    function isIdle(): boolean {
      for (const key of replica.waiting) if (isWaiting(draft.get(key))) return false;
      return !draft.changes.some(([key]) => isWaiting(draft.get(key)));
    }

    async function save(isAlone: boolean): Promise<(() => Promise<void>) | undefined> {
      const { changes, needsSnapshot } = draft;
      packs.flush();
      if (!changes.length && !needsSnapshot) return undefined;
      for (const [key] of changes) noteLeftBehind(untidy, table.get(key), draft.get(key));
      const isWasteful = replica.waste > 2 * table.size + SPARE_CHANGES;
      // A step runs alone after a failure, whose cause may be a snapshot that does not fit. That can wait.
      const next =
        (needsSnapshot || (!isAlone && (isWasteful || (untidy.size > 0 && isIdle())))) && tableAfter(table, draft);
      if (next) await eraseBodies(tx, next.values(), untidy);
      const isSnapshot = next && (needsSnapshot || isWasteful || next.size < SPARE_CHANGES);
      if (isSnapshot) replica.waste = 0;
      const serials = isSnapshot ? [await writeSnapshot(tx, next)] : addRows(tx, changes);
      return async () => {
        replica.advance(changes, (await serials).at(-1)!);
        if (next) untidy.clear();
      };
    }

    return { draft, save };
  }

  const transact = database.addPart(open);

  async function append(step: (draft: Draft) => void): Promise<void> {
    const takeIn = await database.write(true, (tx) => {
      const packs = openPacks(tx, cache);
      const draft = createDraft(table, packs);
      step(draft);
      packs.flush();
      const serials = addRows(tx, draft.changes);
      // A page on its way out does not live to see the commit.
      if (database.isSuspended()) database.broadcast();
      return async () => replica.advanceUnread(tx, draft.changes, await serials);
    });
    database.broadcast();
    if (!(await takeIn())) unwatched(transact(() => {}));
  }

  return { table, watch: replica.watch, onDeleted: replica.onDeleted, transact, append };
}
