import type { Host, Ledger } from '../queue/host.js';
import { forgottenAt, type Budget, type Call } from '../queue/lanes.js';
import { unwatched } from './draft.js';
import { BUDGET, type BudgetEntry } from './format.js';
import { hash } from './hash.js';
import type { Log } from './log.js';

interface Shared extends Pick<BudgetEntry, 'turns' | 'offeredAt'> {
  id: string;
}

/** How long a slot is left to the tab whose turn it is, which may have gone. */
const TURN = 40;

/** Runs the dispatcher's rounds inside transactions, on budgets that all tabs share. */
export function createLedger(host: Host, log: Log, tab: string, mayClaim: () => boolean): Ledger {
  const budgets = new Map<string, Budget>();
  const shared = new Map<Budget, Shared>();
  const touched = new Set<Budget>();
  /** A tab that has the turn keeps it for the whole round. */
  const granted = new Set<Budget>();

  function load(id: string, entry: BudgetEntry | undefined): void {
    const budget = budgets.get(id);
    if (!budget || !entry?.state?.open || entry.state === budget.state) return;
    budget.state = entry.state;
    shared.set(budget, { id, turns: entry.turns, offeredAt: entry.offeredAt });
    host.line.wake(budget);
    host.changed();
  }

  log.watch(BUDGET, load);

  return {
    join(budget) {
      const id = hash(budget.key);
      budgets.set(id, budget);
      shared.set(budget, { id, turns: [], offeredAt: 0 });
      load(id, log.table.get(BUDGET + id) as BudgetEntry | undefined);
    },
    leave(budget) {
      budgets.delete(shared.get(budget)!.id);
      shared.delete(budget);
      touched.delete(budget);
    },
    touch: (budget) => void touched.add(budget),
    turnAt(budget, fitsAt, now) {
      const sharing = shared.get(budget)!;
      const { turns } = sharing;
      if (!fitsAt && (granted.has(budget) || !turns[0])) return 0;
      if (!turns.includes(tab) || (!fitsAt && !sharing.offeredAt)) touched.add(budget);
      if (!turns.includes(tab)) turns.push(tab);
      if (fitsAt) return fitsAt;
      sharing.offeredAt ||= now;
      if (turns[0] !== tab && now < sharing.offeredAt + TURN) return sharing.offeredAt + TURN;
      turns.splice(0, turns.indexOf(tab) + 1);
      sharing.offeredAt = 0;
      granted.add(budget);
      return 0;
    },
    async transact(round) {
      let calls: Call[] | undefined;
      const run = (): Call[] => {
        granted.clear();
        return (calls ??= round());
      };
      // If the disk fails, the limits still hold within this tab.
      await log
        .transact((draft) => {
          // Claiming now saves each stored request a transaction of its own.
          for (const call of run()) for (const { keeper } of call.jobs) if (keeper) unwatched(keeper.claim());
          for (const budget of touched) {
            const { id, turns, offeredAt } = shared.get(budget)!;
            draft.set(BUDGET + id, {
              state: budget.state,
              turns,
              offeredAt,
              expiresAt: forgottenAt(budget),
            } satisfies BudgetEntry);
          }
          touched.clear();
        }, mayClaim())
        .catch(() => {});
      return run();
    },
  };
}
