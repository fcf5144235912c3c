// A browser for one visit: a fake clock, seeded randomness and an empty disk.
import { setImmediate as realSetImmediate } from 'node:timers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { install } from '@sinonjs/fake-timers';
import { vi } from 'vitest';
import { seededRandom } from '../support/random.js';
import { startBrowser, textOf } from '../unit/storage/platform.js';

const START = Date.UTC(2027, 0, 1, 12, 0, 0, 300);

function timeoutOnFakeClock(time) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(new DOMException('The operation timed out.', 'TimeoutError')), time);
  return controller.signal;
}

/** `written` gathers the text of all that goes to the disk. `close()` puts the real platform back. */
export function openBrowser(seed) {
  const random = seededRandom(seed);
  const written = [];
  const undoings = [];
  let tasks = 0;

  // Not a spy, which would keep the arguments of every call.
  function replace(object, name, make) {
    const original = object[name];
    object[name] = make(original);
    undoings.push(() => (object[name] = original));
  }

  const clock = install({ now: START, toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  vi.stubGlobal('location', new URL('https://app.example.com/'));
  startBrowser();
  replace(Math, 'random', () => random);
  replace(crypto, 'getRandomValues', () => (array) => array.map(() => random() * 2 ** 32));
  replace(AbortSignal, 'timeout', () => timeoutOnFakeClock);
  // IndexedDB and broadcasts run in real tasks, which take no time on the fake clock.
  replace(globalThis, 'setImmediate', () => (task) => {
    tasks++;
    realSetImmediate(() => {
      tasks--;
      task();
    });
  });
  for (const name of ['add', 'put']) {
    replace(IDBObjectStore.prototype, name, (write) => {
      return function (...args) {
        written.push(textOf(args));
        return write.apply(this, args);
      };
    });
  }

  const now = () => Date.now() - START;

  async function finishTasks() {
    const isBusy = () => tasks > 0;
    do await nextTurn();
    while (isBusy());
  }

  return {
    now,
    written,
    /** Runs the clock until the promise settles, the deadline passes or nothing is left to happen. */
    async runUntil(promise, deadline) {
      const outcome = {};
      promise.then(
        (value) => Object.assign(outcome, { isSettled: true, value }),
        (error) => Object.assign(outcome, { isSettled: true, error }),
      );
      for (await finishTasks(); !outcome.isSettled && now() < deadline && clock.countTimers(); await finishTasks()) {
        clock.next();
      }
      if (outcome.error) throw outcome.error;
      return outcome.value;
    },
    setOnline(isOnline) {
      navigator.onLine = isOnline;
      dispatchEvent(new Event(isOnline ? 'online' : 'offline'));
    },
    async close() {
      await finishTasks();
      for (const undo of undoings) undo();
      clock.uninstall();
      vi.unstubAllGlobals();
    },
  };
}
