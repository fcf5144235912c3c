import { aFunction, anObject, aPositive, checkOptions, type Checks } from '../utils/check.js';
import { unwatched } from '../utils/unwatched.js';
import { deliver } from './deliver.js';
import type { BackgroundOptions } from './options.js';
import { scope } from './scope.js';
import { TAG } from './tag.js';

// Chromium ends a sync event after three minutes, and browsers stop an idle worker after 30 s.
const SYNC_TIME = 120_000;
const WAKE_TIME = 25_000;

const checks: Checks = {
  storage: anObject,
  user: aFunction,
  rules: anObject,
  use: ['a list of features', Array.isArray],
  fetch: aFunction,
  onResult: aFunction,
  timeLimit: aPositive,
};

function checked(options: BackgroundOptions): BackgroundOptions {
  checkOptions(options, checks, 'deliverInBackground', ['storage', 'user']);
  return options;
}

/**
 * For the top level of a service worker: sends the stored requests that pages have left behind, whenever the worker
 * starts or `wakeWorker` calls on it. A function is asked for the options before each delivery.
 */
export function deliverInBackground(
  options: BackgroundOptions | (() => BackgroundOptions | Promise<BackgroundOptions>),
): void {
  if (!scope.clients) throw new TypeError('deliverInBackground must be called in a service worker');
  if (typeof options !== 'function') checked(options);
  let last: Promise<unknown> = Promise.resolve();
  let next: Promise<boolean> | undefined;
  let nextTime = 0;

  /** Deliveries take turns, and all who ask during one share the next. */
  function deliverNext(time: number): Promise<boolean> {
    nextTime = Math.max(nextTime, time);
    next ??= last.then(async () => {
      const timeLimit = nextTime;
      next = undefined;
      nextTime = 0;
      const given = typeof options === 'function' ? checked(await options()) : options;
      return deliver(given, given.timeLimit ?? timeLimit);
    });
    last = unwatched(next);
    return next;
  }

  async function sync(): Promise<void> {
    // A rejection has the browser try again later.
    if (!(await deliverNext(SYNC_TIME))) throw new Error('sluice-fetch: some stored requests are not delivered yet');
  }

  scope.addEventListener('sync', (event) => event.tag === TAG && event.waitUntil(sync()));
  scope.addEventListener('message', (event) => event.data === TAG && event.waitUntil(deliverNext(WAKE_TIME)));
  deliverNext(WAKE_TIME).catch(reportError);
}
