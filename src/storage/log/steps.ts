import type { Clock } from '../../core/clock.js';
import { obtain } from '../../utils/maps.js';
import { watchPage } from '../../utils/page.js';
import { unwatched } from '../../utils/unwatched.js';
import { abort, type Connection, type Transaction } from './connection.js';

type TakeIn = () => void | Promise<void>;

/** One part of the data, as one transaction sees it. */
export interface Part<Draft> {
  draft: Draft;
  /** Writes the draft's changes. If there are any, it returns what takes them in once they are committed. */
  save(isAlone: boolean): Promise<TakeIn | undefined> | TakeIn | undefined;
}

/** Gives nothing while the part is still catching up. Its steps then wait for a later transaction, and others pass. */
export type Open<Draft> = (tx: Transaction) => Promise<Part<Draft> | undefined>;

/** Runs steps in order, with as many in each transaction as are waiting. */
export interface Steps {
  add<Draft, Result>(
    open: Open<Draft>,
    run: (draft: Draft) => Result | Promise<Result>,
    isDurable: boolean,
  ): Promise<Result>;
  /** While this holds, more steps are about to come, and a transaction waits a moment for them. */
  lingerWhile(expectsMore: () => boolean): void;
  /** Transactions are put off while the page sleeps: one that is frozen half way blocks every tab. */
  isSuspended(): boolean;
  idle(): Promise<void>;
}

interface Step {
  open: Open<unknown>;
  isDurable: boolean;
  run(draft: unknown): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const LONGEST_LINGER = 5;

export function createSteps(
  connection: Connection,
  clock: Clock,
  report: (error: unknown) => void,
  onChange: () => void,
  closed: AbortSignal,
): Steps {
  const waiting = new Set<Step>();
  let draining: Promise<void> | undefined;
  let current: Transaction | undefined;
  let isSuspended = false;
  let wasInterrupted = false;
  let wasDurable = false;
  let expectsMore = (): boolean => false;
  let stopLingering: (() => void) | undefined;
  /** So many steps were in a transaction that failed, and get one each to show whether they were the cause. */
  let suspects = 0;

  async function transact(): Promise<void> {
    // In a backlog each round is followed at once by durable steps, which could not join a transaction that is not.
    const isDurable = wasDurable || [...waiting].some((step) => step.isDurable);
    const isAlone = suspects-- > 0;
    const results = new Map<Step, unknown>();

    async function work(tx: Transaction): Promise<TakeIn[]> {
      const parts = new Map<Open<unknown>, ReturnType<Open<unknown>>>();
      const partFor = ({ open }: Step): ReturnType<Open<unknown>> => obtain(parts, open, () => open(tx));
      // The parts read side by side.
      if (!isAlone) for (const step of waiting) unwatched(partFor(step));
      for (const step of waiting) {
        if ((isAlone && results.size) || (step.isDurable && !isDurable)) break;
        // If its part cannot be opened, this is the step that fails.
        results.set(step, undefined);
        const part = await partFor(step);
        if (part) results.set(step, step.run(part.draft));
        else results.delete(step);
      }
      await Promise.allSettled(results.values());
      const saved = await Promise.all([...parts.values()].map(async (part) => (await part)?.save(isAlone)));
      return saved.filter((takeIn) => takeIn !== undefined);
    }

    function begin(tx: Transaction): Promise<TakeIn[]> {
      current = tx;
      if (wasInterrupted) tx.abort();
      return Promise.race([connection.limitWait(tx), work(tx)]);
    }

    wasInterrupted = false;
    const changes = await connection.write(isDurable, begin).catch((error: unknown) => {
      // The steps stay in line until the page is back.
      if (wasInterrupted) return;
      if (!isAlone) return void (suspects = results.size || 1);
      report(error);
      for (const step of results.size ? results.keys() : waiting) {
        waiting.delete(step);
        step.reject(error);
      }
    });
    if (!changes) return;
    wasDurable = [...results.keys()].some((step) => step.isDurable);
    if (changes.length) onChange();
    for (const takeIn of changes) await takeIn();
    for (const [step, result] of results) {
      waiting.delete(step);
      step.resolve(result);
    }
  }

  async function drain(): Promise<void> {
    do {
      await (expectsMore() && new Promise<void>((resolve) => clock.after(LONGEST_LINGER, (stopLingering = resolve))));
      if (waiting.size && !isSuspended) await transact();
    } while (waiting.size && !isSuspended);
    draining = undefined;
  }

  function sleep(): void {
    isSuspended = wasInterrupted = true;
    abort(current);
  }

  function wake(): void {
    isSuspended = false;
    draining ??= drain();
  }

  watchPage({ sleep, wake }, closed);

  return {
    add: (open, run, isDurable) =>
      new Promise((resolve, reject) => {
        waiting.add({ open, run, isDurable, resolve, reject });
        if (!expectsMore()) stopLingering?.();
        draining ??= drain();
      }),
    lingerWhile: (test) => void (expectsMore = test),
    isSuspended: () => isSuspended,
    idle: async () => draining,
  };
}
