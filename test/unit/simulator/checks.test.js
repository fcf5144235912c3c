// @vitest-environment node
// Each of the simulator's checks fails when its guarantee is broken.
import * as main from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { describe, expect, test } from 'vitest';
import { modes, plainFetch } from '../../simulator/modes.js';
import { sleep } from '../../simulator/network.js';
import { times } from '../../simulator/pages.js';
import { simulate } from '../../simulator/simulate.js';
import { troubles } from '../../simulator/troubles.js';

const sluice = { ...main, batchHandler };
const KINDS = Object.keys(troubles);

describe('the simulator catches a fetch that', () => {
  const never = () => new Promise(() => {});
  const isWrite = ({ method }) => method !== 'GET';

  /** Plain fetch, with one fault. */
  const faulty = (send) => (setting) => plainFetch({ fetch: (url, init) => send(setting.fetch, url, init) });

  /** Plain fetch that claims to store its writes, and lists those in `kept`. */
  const storing =
    (send, kept = () => []) =>
    (setting) => {
      const tab = { ...faulty(send)(setting).tabs[0], stored: async () => kept(setting), failed: async () => [] };
      return { tabs: [tab], stores: true };
    };

  const retrying = (attempts, pause, isRetried) =>
    faulty(async (fetch, url, init) => {
      for (let left = isRetried(init) ? attempts - 1 : 0; left > 0; left--) {
        const response = await fetch(url, init).catch(() => undefined);
        if (response?.status < 500) return response;
        await sleep(pause);
      }
      return fetch(url, init);
    });

  const isRead = (init) => !isWrite(init);
  const asCalled = (fetch, url, init) => fetch(url, init);
  const changing = (change) => faulty((fetch, url, init) => fetch(url, { ...init, ...change(init) }));

  function leaksToDisk(setting) {
    const mode = modes.stored(setting);
    const [tab] = mode.tabs;
    const fetch = (url, init) => tab.fetch(url, { ...init, throttle: { meta: ['hunter2'] } });
    return { ...mode, tabs: [{ ...tab, fetch }] };
  }

  const faults = {
    'sends only what was called': [
      [
        'probes',
        'healthy',
        faulty((fetch, url, init) => fetch(url, { method: 'HEAD' }).then(() => fetch(url, init))),
        /never called/,
      ],
      ['changes a body', 'healthy', changing(({ body }) => ({ body: body?.toUpperCase() })), /with the body/],
      ['adds a header', 'healthy', changing(({ headers }) => ({ headers: { ...headers, via: 'x' } })), /with via/],
      ['batches unasked', 'healthy', (setting) => ({ tabs: modes.batched(setting).tabs }), /in a bulk call/],
      [
        'sends after an abort',
        'healthy',
        faulty((fetch, url, init) => {
          init.signal?.addEventListener('abort', () => setTimeout(fetch, 1, url, { ...init, signal: null }));
          return fetch(url, init);
        }),
        /after its abort/,
      ],
    ],
    'tells only what happened': [
      [
        'invents a success',
        'cut off',
        faulty((fetch, url, init) => fetch(url, init).catch(() => new Response(null, { status: 204 }))),
        /204 that it was never sent/,
      ],
      [
        'says that a write which ran only waited',
        'loses replies',
        faulty((fetch, url, init) => fetch(url, init).catch(() => Promise.reject(new main.WaitTimeoutError('')))),
        /ran, but/,
      ],
      ['doubles a write', 'loses replies', retrying(2, 0, isWrite), /ran 2 times/],
      ['repeats a write that may have run', 'mid-deploy', retrying(2, 0, isWrite), /went again/],
    ],
    'keeps no caller': [
      ['swallows a failure', 'cut off', faulty((fetch, url, init) => fetch(url, init).catch(never)), /never answered/],
      ['ignores an abort', 'healthy', changing(() => ({ signal: null })), /kept after its abort/],
      ['retries too often', 'dead route', retrying(4, 0, isRead), /failed 4 times/],
      ['waits out an outage', 'dead route', retrying(2, 10_000, isRead), /kept for 10000 ms/],
    ],
    'is never worse than fetch': [
      [
        'is a second late',
        'healthy',
        faulty((fetch, url, init) => sleep(1000).then(() => fetch(url, init))),
        /1000 ms longer/,
      ],
      [
        'fails every route for the refusal of one',
        'refusing route',
        (setting) => {
          let refusal;
          return faulty(async (fetch, url, init) => {
            const response = refusal ?? (await fetch(url, init));
            if (response.status === 429) refusal = response;
            return response;
          })(setting);
        },
        /got 429, unlike fetch/,
      ],
    ],
    'loses no stored write': [
      [
        'drops a write long after its call',
        'healthy',
        storing((fetch, url, init) => (isWrite(init) ? sleep(11_000).then(() => Response.error()) : fetch(url, init))),
        /was lost/,
      ],
      [
        'keeps a write for ever',
        'healthy',
        storing(asCalled, ({ page }) => page.calls.map(({ id }) => ({ request: { headers: { 'call-id': id } } }))),
        /never ended/,
      ],
      ['writes a credential to the disk', 'healthy', leaksToDisk, /reached the disk/],
    ],
  };

  describe.each(Object.entries(faults))('breaks "%s"', (guarantee, cases) => {
    test.each(cases)('%s', async (_title, kind, mode, message) => {
      const found = [];
      // Not every page has the kind of call that a fault needs.
      for (const seed of times(10, (round) => round * KINDS.length + KINDS.indexOf(kind))) {
        const [{ violations }] = await simulate(sluice, seed, { mode });
        found.push(...violations.filter((violation) => violation.guarantee === guarantee).map(({ what }) => what));
        if (found.some((what) => message.test(what))) break;
      }
      expect(found).toContainEqual(expect.stringMatching(message));
    });
  });
});
