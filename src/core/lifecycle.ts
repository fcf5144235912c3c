import { ClosedError } from '../errors.js';
import type { Clock } from './clock.js';
import { createHold } from './hold.js';
import { cutOff, errorFor, isWaiting } from './job.js';
import type { Lanes } from './lanes.js';
import type { Line } from './line.js';
import type { BlockedBy, Hold, Job, Outcome, Phase, Result, Route, Wait } from './model.js';
import { deadlineOf, expired } from './patience.js';
import { cancelled, discard, errorOf, failure, gaveUp, responseOf } from './results.js';
import type { Hooks } from './seams.js';

/** Every change of a job's phase goes through here. */
export interface Lifecycle {
  /** The unfinished jobs, in the order they entered. */
  readonly all: ReadonlySet<Job>;
  readonly isClosed: boolean;
  isDurable(job: Job): boolean;
  createHold(blockedBy: BlockedBy | null, needsSlot?: boolean): Hold;
  /** Puts a job in the lane that a route asks for. If the rule's functions throw, it stays where it was. */
  place(job: Job, route: Route, scope?: string): void;
  /** Lets a job that has been placed wait for the first time. */
  enter(job: Job): void;
  /** Whether the gates let a job go now. If not, it has been held or ended. */
  admit(job: Job): boolean;
  /** Holds a job, or ends it at once if it cannot wait that long. */
  wait(job: Job, wait: Wait): void;
  run(job: Job): void;
  /** Sends a running job back to wait. */
  requeue(job: Job): void;
  setPriority(job: Job, priority: number): void;
  /** Brings a stored job up to date with the disk. */
  amend(job: Job, changes: Partial<Pick<Job, 'request' | 'options' | 'attempts' | 'timesSent' | 'mayHaveRun'>>): void;
  /** Tells the caller, unless it has been told. The job goes on. */
  answer(job: Job, result: Result): void;
  /** Only the first outcome counts. */
  end(job: Job, outcome: Outcome): void;
  /** Ends a job because one of the app's own functions has thrown. */
  reject(job: Job, error: unknown): void;
  /** Ends every job that waits, now or after its attempt. Resolves once none is left. */
  close(): Promise<void>;
}

/** Under `'lifo'` orders count down from here, so such jobs go after the `'fifo'` ones of their priority. */
const LIFO_START = 2 ** 31;

export function createLifecycle(
  hooks: Hooks,
  clock: Clock,
  lanes: Lanes,
  line: Line,
  report: (error: unknown) => void,
): Lifecycle {
  const all = new Set<Job>();
  let drained: Promise<void> | undefined;
  let onDrained: (() => void) | undefined;

  const isDurable = (job: Job): boolean => hooks.isDurable.some((hook) => hook(job));

  function addToLane(job: Job): void {
    const { phase, lane } = job;
    if (phase !== 'new' && phase !== 'ended') lane.size++;
    if (phase === 'queued') line.add(job);
    else if (phase === 'held' && job.holds.every(({ needsSlot }) => needsSlot)) lane.held.add(job);
  }

  function takeFromLane(job: Job): void {
    const { phase, lane } = job;
    if (phase !== 'new' && phase !== 'ended') lane.size--;
    if (phase === 'queued') line.delete(job);
    else if (phase === 'held') lane.held.delete(job);
  }

  function move(job: Job, phase: Phase): void {
    const from = job.phase;
    if (from === phase) return;
    takeFromLane(job);
    job.phase = phase;
    addToLane(job);
    for (const hook of hooks.onMove) hook(job, from);
  }

  const moveToWait = (job: Job): void => move(job, job.holds.length ? 'held' : 'queued');

  function answer(job: Job, result: Result): void {
    if (job.answer) return;
    job.answer = result;
    job.caller?.(result);
    job.caller = undefined;
    for (const hook of hooks.onAnswer) hook(job, result);
  }

  function finish(job: Job, outcome: Outcome): void {
    answer(job, outcome.result);
    if (all.delete(job)) move(job, 'ended');
    else job.phase = 'ended';
    for (const hook of hooks.onLeave) hook(job, outcome);
    if (!all.size) onDrained?.();
  }

  function end(job: Job, outcome: Outcome): void {
    if (job.outcome) return;
    const isCutOff = job.phase === 'running' && outcome.kind === 'cancelled';
    if (isCutOff && hooks.isNeeded.some((hook) => hook(job))) return answer(job, outcome.result);
    job.outcome = outcome;
    if (job.lastResult !== outcome.result) discard(responseOf(job.lastResult));
    if (isCutOff) cutOff(job, errorOf(outcome.result));
    for (const hold of job.holds) hold.release(job);
    const settling = hooks.settle.map((hook) => hook(job, outcome)).filter(Boolean);
    if (!settling.length) return finish(job, outcome);
    if (all.has(job)) move(job, 'settling');
    void Promise.all(settling.map((work) => Promise.resolve(work).catch(report))).then(() => finish(job, outcome));
  }

  function wait(job: Job, { hold, until }: Wait): void {
    if (until && until > deadlineOf(job, isDurable(job), clock.now())) end(job, expired(job));
    else hold.add(job, until);
  }

  /** A failure that will not be retried after all is its caller's to see. */
  function dismiss(job: Job): void {
    const result = isDurable(job) ? undefined : job.lastResult;
    end(job, result ? { kind: 'final', result } : cancelled(errorFor(job, ClosedError, 'the throttler was closed')));
  }

  const reject = (job: Job, error: unknown): void => end(job, gaveUp(failure(error), 'rejected'));

  function admit(job: Job): boolean {
    try {
      for (const gate of hooks.gate) {
        const objection = job.outcome ?? gate(job);
        // A planner may take a job along with the one that it is held for.
        if (!objection || (objection.kind === 'wait' && job.holds.includes(objection.hold))) continue;
        if (objection.kind === 'wait') wait(job, objection);
        else end(job, objection);
        return false;
      }
    } catch (error) {
      reject(job, error);
    }
    return !job.outcome;
  }

  function holdsChanged(job: Job): void {
    if (isWaiting(job) && !job.outcome) moveToWait(job);
  }

  return {
    all,
    isDurable,
    admit,
    wait,
    answer,
    end,
    reject,
    get isClosed() {
      return drained !== undefined;
    },
    createHold: (blockedBy, needsSlot = true) => createHold(clock, holdsChanged, blockedBy, needsSlot),
    place(job, route, scope) {
      const { route: previous } = job;
      let { lane } = job;
      job.route = route;
      try {
        lane = lanes.laneFor(job, scope);
      } catch (error) {
        job.route = previous;
        throw error;
      }
      takeFromLane(job);
      job.lane = lane;
      job.order = route.settings.order === 'lifo' ? LIFO_START - job.serial : job.serial;
      addToLane(job);
    },
    enter(job) {
      all.add(job);
      try {
        for (const hook of hooks.onEnter) if (!job.outcome) hook(job);
      } catch (error) {
        reject(job, error);
      }
      if (job.phase === 'new' && !job.outcome) moveToWait(job);
    },
    amend: Object.assign,
    run: (job) => move(job, 'running'),
    requeue(job) {
      if (job.phase !== 'running') return;
      if (drained) dismiss(job);
      else moveToWait(job);
    },
    setPriority(job, priority) {
      takeFromLane(job);
      job.priority = priority;
      addToLane(job);
      for (const hook of hooks.onPriority) hook(job);
    },
    close() {
      drained ??= new Promise((resolve) => (onDrained = resolve));
      for (const job of all) if (isWaiting(job)) dismiss(job);
      if (!all.size) onDrained?.();
      return drained;
    },
  };
}
