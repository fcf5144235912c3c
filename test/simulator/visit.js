// One visit: a page makes its calls in one mode, until each has ended. Only what an app or a server can see is recorded.
import { openBrowser } from './browser.js';
import { createNetwork, sleep } from './network.js';

/** Long after every trouble has healed. What has not ended by then never will. */
const DEADLINE = 30 * 60_000;

export const headersOf = ({ id, body }) => ({
  'call-id': String(id),
  ...(body && { 'content-type': 'application/json' }),
});

const idsOf = (writes) => new Set(writes.map(({ request }) => Number(new Headers(request.headers).get('call-id'))));

/**
 * Gives what the mode declared, the network's `attempts`, and for each call that was made an outcome: `calledAt`,
 * `endedAt`, and the `status` and `replyTo` of its reply or the name of its `error`.
 */
export async function visit({ sluice, page, trouble }, mode) {
  const browser = openBrowser(page.seed);
  try {
    const { now } = browser;
    const { fetch, attempts } = createNetwork({ page, trouble, now, batchHandler: sluice.batchHandler });
    const { tabs, closesAt, ...declared } = mode({ sluice, page, trouble, fetch });
    const outcomes = [];
    const closed = new Set();

    async function make(call, tab) {
      const { method, url, body, replace, abortAfter, hasCredential, isCareless } = call;
      const isStored = !!declared.stores && method !== 'GET' && (!hasCredential || isCareless);
      const outcome = { call, isStored, calledAt: now() };
      const throttle = { replace, ...(declared.stores && !isStored && { persist: false }) };
      const signal = abortAfter && AbortSignal.timeout(abortAfter);
      outcomes.push(outcome);
      try {
        const { status, headers } = await tab.fetch(url, { method, headers: headersOf(call), body, signal, throttle });
        Object.assign(outcome, { status, replyTo: attempts[headers.get('reply-to')] });
      } catch (error) {
        Object.assign(outcome, { error: error.name, isAborted: error === signal?.reason });
      }
      Object.assign(outcome, { endedAt: now(), isTabClosed: closed.has(tab) });
    }

    async function perform({ startAt, calls, tab: index }) {
      const tab = tabs[index % tabs.length];
      const made = [];
      await sleep(startAt);
      for (const call of calls) {
        if (call.follows) await made.at(-1);
        if (call.after) await sleep(call.after);
        if (!closed.has(tab)) made.push(make(call, tab));
      }
      await Promise.all(made);
    }

    async function readOutbox([tab]) {
      for (let pause = 100; (await tab.stored()).length > 0 && now() + pause < DEADLINE; pause *= 2) await sleep(pause);
      return { stillStored: idsOf(await tab.stored()), failed: idsOf(await tab.failed()) };
    }

    if (closesAt) setTimeout(() => closed.add(tabs[1]) && tabs[1].close(), closesAt);
    if (trouble.isOffline) {
      setTimeout(browser.setOnline, trouble.from, false);
      setTimeout(browser.setOnline, trouble.until, true);
    }
    await browser.runUntil(Promise.all(page.activities.map(perform)), DEADLINE);
    const outbox = declared.stores && (await browser.runUntil(readOutbox(tabs), 2 * DEADLINE));
    const record = { page, trouble, ...declared, ...outbox, written: browser.written, attempts };
    for (const outcome of outcomes) outcome.attempts = attempts.filter(({ call }) => call === outcome.call);
    return { ...record, outcomes };
  } finally {
    await browser.close();
  }
}
