import { SortedList, type Ranked } from '../utils/sorted-list.js';

export interface Timer extends Ranked {
  time: number;
  run: () => void;
}

export interface Clock {
  /** Wall time, which goes on through sleep, except that it never goes back. */
  now(): number;
  /** How far it is ahead of the device's clock, which is what other tabs and later pages go by. */
  lead(): number;
  at(time: number, run: () => void): Timer;
  after(delay: number, run: () => void): Timer;
  cancel(timer: Timer | undefined): void;
  cancelAll(): void;
}

const LONG_SILENCE = 60_000;
const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** Any number of deadlines on one platform timer. */
export function createClock(): Clock {
  let timers = new SortedList<Timer>();
  // 0 stands for "never" in calls and meters, and a test's clock may start there.
  let latest = 1;
  let lastWall = 0;
  let offset = 0;
  let created = 0;
  let armedFor = Infinity;
  let timeout: ReturnType<typeof setTimeout> | undefined;

  function now(): number {
    const wall = Date.now();
    const passed = wall - lastWall;
    lastWall = wall;
    if (passed < 0) offset -= passed;
    latest = Math.max(latest, wall + offset);
    // The platform's timer may have stood still through a sleep.
    if (passed > LONG_SILENCE && armedFor < Infinity) arm();
    return latest;
  }

  function arm(): void {
    const time = now();
    clearTimeout(timeout);
    armedFor = timers.first()?.time ?? Infinity;
    if (armedFor === Infinity) return;
    const delay = Math.min(Math.ceil(armedFor - time), LONGEST_TIMEOUT);
    const armedAt = lastWall;
    timeout = setTimeout(() => {
      // Where a test has pinned `Date.now`, timers are the only sign that time passes.
      if (Date.now() === armedAt) latest = Math.max(latest, time + delay);
      fire();
    }, delay);
  }

  function fire(): void {
    const time = now();
    try {
      for (let timer = timers.first(); timer && timer.time <= time; timer = timers.first()) {
        timers.delete(timer);
        timer.run();
      }
    } finally {
      arm();
    }
  }

  function at(time: number, run: () => void): Timer {
    const timer = { priority: -time, order: created++, time, run };
    timers.add(timer);
    if (time < armedFor) arm();
    return timer;
  }

  return {
    now,
    at,
    after: (delay, run) => at(now() + delay, run),
    lead: () => now() - lastWall,
    cancelAll() {
      timers = new SortedList();
      arm();
    },
    cancel(timer) {
      if (!timer) return;
      timers.delete(timer);
      if (!timers.size) arm();
    },
  };
}
