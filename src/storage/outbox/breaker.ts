// A breaker is open for as long as a collection's writes meet an outage or a sign-out. They wait, and one at a time is
// let through as a trial, to find out whether that is over.
import type { Timer } from '../../core/clock.js';
import type { Core } from '../../core/feature.js';
import type { Hold, Job, Wait } from '../../core/model.js';
import { isSafeToRepeat } from '../../core/safety.js';
import type { BackoffSettings } from '../../features/retries/backoff.js';

/** What an attempt ran into. Unlike a 401, a sign-in page does not say that the write has not run. */
export type Trouble = 'offline' | 'auth' | 'sign-in-page';

export interface Breaker {
  readonly openedAt: number;
  /** What the latest write or probe ran into. */
  trouble: Trouble;
  /** Has the writes that wait for a trial. */
  hold: Hold;
  /** The write that met a network error. It makes every trial, so that no other key's lifetime begins. */
  pinned?: Job | undefined;
  /** Lets only the trial pass. */
  gate(job: Job): Wait | undefined;
  /** A write has run into the trouble, and goes to the back. */
  noteFailure(job: Job, trouble: Trouble): void;
  /** Has the next trial this long after the last one, unless it is due sooner. */
  schedule(gap: number): void;
  /** Has a trial now, since the trouble may be over, and starts again from the shortest gap. */
  restart(): void;
  close(): void;
}

const SHORTEST_GAP = 500;
const LONGEST_GAP = 15_000;
/** The gap between trials, as a share of the outage's length so far. */
const GAP_SHARE = 1 / 20;
/** A quick run of 401s looks like password guessing, and gets an address banned. */
const SIGNED_OUT_GAP = 60_000;

/** The `retry` of the write that opens it bounds the gaps. `probe` says what a write's probe runs into, if it has one. */
export function openBreaker(
  { clock, jobs }: Core,
  opener: Job<BackoffSettings>,
  trouble: Trouble,
  probe: (job: Job) => Promise<Trouble | undefined>,
): Breaker {
  const { minDelay = SHORTEST_GAP, maxDelay = Infinity } = opener.route.settings.retry || {};
  /** When each write last failed. */
  const failedAt = new WeakMap<Job, number>();
  let slowingSince = clock.now();
  let triedAt = slowingSince;
  let timer: Timer | undefined;
  let trial: Job | undefined;
  let isProbing = false;
  /** The app has given a reason to think that a sign-in page is gone. */
  let mayBeSignedIn = false;

  const holdFor = (kind: Trouble): Hold => jobs.createHold(kind === 'offline' ? kind : 'auth');

  const usualGap = (): number =>
    breaker.trouble === 'offline' ? Math.min((triedAt - slowingSince) * GAP_SHARE, LONGEST_GAP) : SIGNED_OUT_GAP;

  function cancelTimer(): void {
    clock.cancel(timer);
    timer = undefined;
  }

  function schedule(gap: number): void {
    const time = triedAt + Math.min(Math.max(gap, minDelay), maxDelay);
    if (timer && timer.time <= time) return;
    cancelTimer();
    timer = clock.at(time, tryOne);
  }

  /**
   * A sign-in page would cost a write that is not safe to repeat its outcome. A trial would send nothing if its write also
   * waits for something else: the first of its bulk call, the end of a pause, or its user.
   */
  const canTry = (job: Job): boolean =>
    (breaker.trouble !== 'sign-in-page' || mayBeSignedIn || isSafeToRepeat(job)) && !job.holds[1] && jobs.admit(job);

  /** The write that was tried least recently. */
  function choose(): Job | undefined {
    let chosen: Job | undefined;
    for (const job of breaker.hold.jobs.keys()) {
      if (job === breaker.pinned && canTry(job)) return job;
      if ((!chosen || (failedAt.get(job) ?? 0) < (failedAt.get(chosen) ?? 0)) && canTry(job)) chosen = job;
    }
    return chosen;
  }

  function close(): void {
    cancelTimer();
    breaker.hold.releaseAll();
  }

  function setTrouble(next: Trouble): void {
    if (next === breaker.trouble) return;
    // The writes come back to the gate, and are then `blockedBy` the new trouble.
    close();
    breaker.trouble = next;
    breaker.hold = holdFor(next);
  }

  async function tryOne(): Promise<void> {
    cancelTimer();
    const [first] = breaker.hold.jobs.keys();
    if (!first) return;
    triedAt = clock.now();
    schedule(usualGap());
    if (isProbing || trial?.phase === 'queued' || trial?.phase === 'running') return;
    isProbing = true;
    const found = await probe(choose() ?? first);
    isProbing = false;
    if (found) return setTrouble(found);
    // The writes that wait may have changed during the probe.
    trial = choose();
    if (trial) breaker.hold.release(trial);
  }

  const breaker: Breaker = {
    openedAt: triedAt,
    trouble,
    hold: holdFor(trouble),
    schedule,
    close,
    gate(job) {
      if (job === trial) return undefined;
      // The trouble may be one write's own, so a newcomer soon has its try.
      schedule(failedAt.has(job) || breaker.hold.jobs.has(job) ? usualGap() : 0);
      return { kind: 'wait', hold: breaker.hold };
    },
    noteFailure(job, next) {
      failedAt.set(job, clock.now());
      if (job === trial) trial = undefined;
      mayBeSignedIn = false;
      setTrouble(next);
    },
    restart() {
      slowingSince = clock.now();
      mayBeSignedIn = true;
      void tryOne();
    },
  };
  return breaker;
}
