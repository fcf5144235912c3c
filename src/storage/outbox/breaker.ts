// A breaker is open for as long as a collection's writes meet an outage or a sign-out. They wait, and one at a time is
// let through as a trial, to find out whether that is over.
import type { Clock, Timer } from '../../core/clock.js';
import type { Hold, Job, Wait } from '../../core/model.js';
import { isSafeToRepeat } from '../../core/safety.js';
import type { BackoffSettings } from '../../features/retries/backoff.js';

/** What an attempt ran into. Unlike a 401, a sign-in page does not say that the write has not run. */
export type Trouble = 'offline' | 'auth' | 'sign-in-page';

export interface Breaker {
  readonly openedAt: number;
  /** What the latest write or probe ran into. */
  trouble: Trouble;
  /** The write that met a network error. It makes every trial, so that no other key's lifetime begins. */
  pinned: Job | undefined;
  /** Lets only the trial pass. */
  gate(job: Job): Wait | undefined;
  /** A write has run into the trouble, and goes to the back. */
  noteFailure(job: Job, trouble: Trouble): void;
  /** A write has been stored, which may be the first save after a sign-in. It may be behind one that waits here. */
  noteNewWrite(): void;
  /** Has one now, since the trouble may be over, and starts again from the shortest gap. */
  restart(): void;
  close(): void;
}

const SHORTEST_GAP = 500;
const LONGEST_GAP = 15_000;
/** The gap between trials, as a share of the outage's length so far. */
const GAP_SHARE = 1 / 20;
/** A quick run of 401s looks like password guessing, and gets an address banned. */
const SIGNED_OUT_GAP = 60_000;

/** `probe` says what the probe of a write's rule runs into, if it has one. */
export function openBreaker(
  clock: Clock,
  trouble: Trouble,
  holdFor: (trouble: Trouble) => Hold,
  probe: (job: Job) => Promise<Trouble | undefined>,
): Breaker {
  /** When each write last failed. */
  const failedAt = new WeakMap<Job, number>();
  const waiting = new Set<Job<BackoffSettings>>();
  let slowingSince = clock.now();
  let triedAt = slowingSince;
  let timer: Timer | undefined;
  let trial: Job | undefined;
  let isProbing = false;
  /** The app has given a reason to think that a sign-in page is gone. */
  let mayBeSignedIn = false;

  function schedule(gap: number): void {
    const [next] = waiting;
    const { minDelay = SHORTEST_GAP, maxDelay = Infinity } = next?.route.settings.retry || {};
    const time = triedAt + Math.min(Math.max(gap, minDelay), maxDelay);
    if (timer && timer.time <= time) return;
    clock.cancel(timer);
    timer = clock.at(time, tryOne);
  }

  function scheduleAsUsual(): void {
    const offlineGap = Math.min((triedAt - slowingSince) * GAP_SHARE, LONGEST_GAP);
    schedule(breaker.trouble === 'offline' ? offlineGap : SIGNED_OUT_GAP);
  }

  /** The write that was tried least recently. A sign-in page would cost one that is not safe to repeat its outcome. */
  function choose(): Job | undefined {
    if (breaker.pinned && !breaker.pinned.outcome && waiting.has(breaker.pinned)) return breaker.pinned;
    let chosen: Job | undefined;
    for (const job of waiting) {
      if (job.outcome) waiting.delete(job);
      else if (breaker.trouble === 'sign-in-page' && !mayBeSignedIn && !isSafeToRepeat(job)) continue;
      else if (!failedAt.has(job)) return job;
      else if (!chosen || failedAt.get(job)! < failedAt.get(chosen)!) chosen = job;
    }
    return chosen;
  }

  function releaseAll(): void {
    clock.cancel(timer);
    timer = undefined;
    for (const job of waiting) holdFor(breaker.trouble).release(job);
    waiting.clear();
  }

  function setTrouble(next: Trouble): void {
    // The writes come back to the gate, and are then `blockedBy` the new trouble.
    if (next !== breaker.trouble) releaseAll();
    breaker.trouble = next;
  }

  async function tryOne(): Promise<void> {
    clock.cancel(timer);
    timer = undefined;
    const [first] = waiting;
    if (!first) return;
    triedAt = clock.now();
    scheduleAsUsual();
    if (isProbing || trial?.phase === 'queued' || trial?.phase === 'running') return;
    isProbing = true;
    const found = await probe(first);
    isProbing = false;
    if (found) return setTrouble(found);
    const job = choose();
    if (!job) return;
    trial = job;
    holdFor(breaker.trouble).release(job);
    waiting.delete(job);
  }

  const breaker: Breaker = {
    openedAt: triedAt,
    trouble,
    pinned: undefined,
    gate(job) {
      if (job === trial) return undefined;
      // The trouble may be one write's own, so a newcomer soon has its try.
      const isNew = !waiting.has(job) && !failedAt.has(job);
      waiting.add(job);
      if (isNew) schedule(0);
      else scheduleAsUsual();
      return { kind: 'wait', hold: holdFor(breaker.trouble) };
    },
    noteFailure(job, next) {
      failedAt.set(job, clock.now());
      if (job === trial) trial = undefined;
      mayBeSignedIn = false;
      setTrouble(next);
    },
    noteNewWrite: () => void (breaker.trouble !== 'offline' && schedule(0)),
    restart() {
      slowingSince = clock.now();
      mayBeSignedIn = true;
      void tryOne();
    },
    close: releaseAll,
  };
  return breaker;
}
