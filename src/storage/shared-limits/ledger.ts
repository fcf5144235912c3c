import { MAX_JOBS_PER_ROUND } from '../../core/dispatcher.js';
import type { Core, Parts } from '../../core/feature.js';
import { stateOf } from '../../core/lanes.js';
import { timeToEmpty } from '../../core/limit.js';
import type { Budget, Call, Job, Meter } from '../../core/model.js';
import { CONCEAL } from '../../features/limits/conceal.js';
import { hash } from '../../utils/hash.js';
import { obtain } from '../../utils/maps.js';
import { randomId } from '../../utils/random-id.js';
import type { SetValue, SharedValues } from '../log/values.js';
import { decode, encode, isWhole, seal } from './snapshot.js';
import { givesWayUntil, noteTurn, TURNS, type Turn } from './turns.js';

const MEMORY = 60_000;

/** How a budget of this tab stands to its copy on the disk. */
interface Copy {
  readonly id: string;
  /** What the disk has, as this tab would write it. Empty if it must be written. */
  text: string;
}

const newCopy = ({ key }: Budget): Copy => ({
  // A budget's key may hold a partition's value, which can be a secret.
  id: `limits 2 ${hash(key)}`,
  text: '',
});

/** Runs the dispatcher's rounds inside transactions, on budgets that all tabs share. */
export function createLedger(
  core: Core,
  share: (listener: (id: string, value: unknown) => void) => SharedValues,
): Parts {
  const { clock, lanes, line, jobs, dispatcher } = core;
  const tab = randomId();
  const joined = new Map<string, Budget>();
  const copies = new WeakMap<Budget, Copy>();
  /** Those that may have changed since they were last written. */
  const touched = new Set<Budget>();
  /** A tab that has the turn keeps it among equals for the whole round. */
  const granted = new Set<Turn[]>();

  const copyOf = (budget: Budget): Copy => obtain(copies, budget, () => newCopy(budget));

  function load(id: string, snapshot: unknown): void {
    const budget = joined.get(id);
    if (!budget || !isWhole(snapshot)) return;
    Object.assign(budget.states, decode(snapshot, clock));
    // One from the future is written again, or it would be from just now for ever.
    const text = snapshot.wallAt > Date.now() ? '' : encode(budget)[0];
    copyOf(budget).text = text;
    dispatcher.wake(budget);
    core.changed();
  }

  const values = share(load);

  function join({ lane }: Job): void {
    for (const budget of lane.budgets) {
      const { id } = copyOf(budget);
      if (joined.get(id) === budget) continue;
      joined.set(id, budget);
      load(id, values.get(id));
    }
    if (joined.size <= 2 * lanes.budgets.size) return;
    for (const [id, budget] of joined) if (lanes.budgets.get(budget.key) !== budget) joined.delete(id);
  }

  function touch(_turns: Turn[], { lane }: Pick<Call, 'lane'>): void {
    for (const budget of lane.budgets) touched.add(budget);
  }

  const turnMeter: Meter<Turn[]> = {
    key: TURNS,
    blockedBy: 'limit',
    initial: () => [],
    readyAt(turns, { job, priority }, now) {
      if (!dispatcher.isInRound() || !job || !turns.length) return 0;
      const budget = job.lane.budgets.find(({ states }) => states[TURNS] === turns)!;
      const { limits, meters } = budget.plan;
      const isContested = limits.length || meters.some((meter) => meter.scopeOf?.(stateOf(budget, meter), job.request));
      return isContested ? givesWayUntil(budget, turns, { tab, priority, winsTies: granted.has(turns) }, now) : 0;
    },
    take(turns, call) {
      const place = turns.findIndex((turn) => turn.tab === tab);
      if (place >= 0) turns.splice(place, 1);
      for (const turn of turns) delete turn.offeredAt;
      granted.add(turns);
      touch(turns, call);
    },
    renew: touch,
    observe: touch,
    usage: () => 0,
  };

  function save(budget: Budget, set: SetValue): void {
    const now = clock.now();
    noteTurn(budget, stateOf(budget, turnMeter) as Turn[], tab, now);
    const copy = copyOf(budget);
    const [text, latest] = encode(budget);
    if (text === copy.text) return;
    const longest = Math.max(0, ...budget.plan.limits.map(timeToEmpty));
    set(copy.id, seal(text, clock), Math.max(now, latest) + longest + MEMORY);
    copy.text = text;
  }

  /** Whether a job may get as far as its meters. While offline, the gates hold them all. */
  function isAnyAdmitted(): boolean {
    for (let asked = 0, job; (job = line.first()); asked++)
      if (asked === MAX_JOBS_PER_ROUND || jobs.admit(job)) return true;
    return false;
  }

  /** The calls go as soon as the round is over. No other tab can read the budgets until its changes are committed. */
  function transact(round: () => Call[], hasNews: boolean): Promise<Call[]> {
    if (!hasNews && !isAnyAdmitted()) return Promise.resolve(round());
    let changed: Budget[] = [];

    function markUnsaved(): void {
      for (const budget of changed) {
        copyOf(budget).text = '';
        touched.add(budget);
      }
    }

    return new Promise((resolve) => {
      let hasRun = false;

      function runOnce(): void {
        if (hasRun) return;
        hasRun = true;
        granted.clear();
        resolve(round());
      }

      function step(set: SetValue): void {
        // A step runs again if its transaction has failed.
        markUnsaved();
        runOnce();
        changed = [...touched].filter(({ plan }) => plan.meters.includes(turnMeter));
        touched.clear();
        for (const budget of changed) save(budget, set);
      }

      // If the disk fails, the limits still hold within this tab, and what has changed is written with the next round.
      void values.transact(step).catch(markUnsaved).then(runOnce);
    });
  }

  core.provide(CONCEAL, hash);

  return {
    plan: (plan) => (plan.limits.length ? { ...plan, meters: [...plan.meters, turnMeter] } : plan),
    serverMeters: () => [turnMeter],
    onEnter: join,
    onRules: () => jobs.all.forEach(join),
    gate: ({ lane }) => lane.budgets.forEach((budget) => touched.add(budget)),
    transact,
  };
}
