import { beforeEach, describe, expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';
import { bodiesOf } from './storage-site.js';

/** Runs in the page. `wrap` does what a monitoring library does, and `count` tells how many calls a throttler took. */
function addHelpers(origin) {
  window.platform = fetch;
  window.api = origin;
  window.wrap = (name, { isAsync } = {}) => {
    const previous = fetch;
    const call = (input, init) => {
      const request = new Request(input, init);
      request.headers.append('x-trail', name);
      return previous.call(window, request);
    };
    window.fetch = isAsync ? (...args) => Promise.resolve().then(() => call(...args)) : call;
    return () => (window.fetch = previous);
  };
  window.counted = (options) => {
    const throttler = sluice.createThrottler(options);
    const counter = { ...throttler, count: 0 };
    throttler.on('queued', () => counter.count++);
    return counter;
  };
}

inEachBrowser((browser) => {
  let api;
  let tab;
  const trails = () => api.calls.map(({ headers }) => headers['x-trail']);
  const paths = () => api.calls.map(({ path }) => path);

  beforeEach(async () => {
    api = await startApi();
    tab = await browser.openTab();
    await tab.evaluate(addHelpers, api.origin);
  });

  test('install makes the global queue, and its undo puts the platform’s back', async () => {
    const seen = await tab.evaluate(async () => {
      const throttler = counted({ rules: { [api]: { concurrency: 1 } } });
      const undo = throttler.install();
      const kept = fetch;
      await Promise.all([fetch(`${api}/low`), window.fetch(`${api}/high`, { priority: 'high' })]);
      undo();
      undo();
      await kept(`${api}/after`);
      return { count: throttler.count, isRestored: fetch === platform };
    });
    expect(seen).toEqual({ count: 2, isRestored: true });
    expect(paths()).toEqual(['/high', '/low', '/after']);
  });

  test('other wrappers, before and after, see each request once, and outlive the undo', async () => {
    const counts = await tab.evaluate(async () => {
      const counts = [];
      for (const isAsync of [false, true]) {
        window.fetch = platform;
        const throttler = counted();
        wrap('before', { isAsync });
        const undo = throttler.install();
        const unwrap = wrap('after', { isAsync });
        await fetch(api);
        undo();
        await fetch(api);
        unwrap();
        await fetch(api);
        counts.push(throttler.count);
      }
      return counts;
    });
    expect(counts).toEqual([1, 1]);
    const round = ['after, before', 'after, before', 'before'];
    expect(trails()).toEqual([...round, ...round]);
  });

  test('a request that waits through the undo is still sent, once', async () => {
    await tab.evaluate(async () => {
      const throttler = counted();
      const undo = throttler.install();
      throttler.pause();
      const call = fetch(api);
      undo();
      throttler.resume();
      await call;
    });
    expect(api.calls).toHaveLength(1);
  });

  test('a throttler never takes its own request again, however the global leads back to it', async () => {
    const counts = await tab.evaluate(async () => {
      const rules = { [`${api}/ruled`]: { concurrency: 1 } };
      const setUps = [
        [{}, (throttler) => (window.fetch = throttler.fetch)],
        [{}, (throttler) => (throttler.install(), wrap('between', { isAsync: true }), throttler.install())],
        [{ fetch: platform }, (throttler) => throttler.install()],
        [{ fetch: (...call) => fetch(...call) }, (throttler) => throttler.install()],
        [{ fetch: (...call) => Promise.resolve(new Request(...call).clone()).then(fetch) }, ({ install }) => install()],
      ];
      const counts = [];
      for (const [options, install] of setUps) {
        window.fetch = platform;
        const throttler = counted({ rules, ...options });
        install(throttler);
        await Promise.all([fetch(`${api}/ruled`), fetch(`${api}/other`)]);
        counts.push(throttler.count);
      }
      return counts;
    });
    expect(counts).toEqual([1, 1, 1, 1, 1]);
    expect(api.calls).toHaveLength(10);
  });

  test('of two throttlers the later takes what it has a rule for, and the earlier the rest', async () => {
    const counts = await tab.evaluate(async () => {
      const [earlier, later] = [counted(), counted({ rules: { [`${api}/later`]: {} } })];
      const undos = [earlier.install(), later.install()];
      const counts = [];
      const callBoth = async () => {
        await Promise.all([fetch(`${api}/earlier`), fetch(`${api}/later`)]);
        counts.push([earlier.count, later.count]);
      };
      await callBoth();
      for (const undo of undos) await (undo(), callBoth());
      return counts;
    });
    expect(counts).toEqual([
      [1, 1],
      [1, 2],
      [1, 2],
    ]);
    expect(api.calls).toHaveLength(6);
  });

  test.for([
    ['undoes its install', true],
    ['forgets to', false],
  ])('a hot-reloaded module that %s sends each stored write once, in order', async ([, undoes]) => {
    await tab.evaluate(async (undoes) => {
      let current;
      for (let version = 0; version < 3; version++) {
        if (undoes) current?.undo();
        const closing = current?.throttler.close();
        const storage = sluice.indexedDbStorage({ name: 'hot' });
        const throttler = sluice.createThrottler({
          storage,
          user: () => null,
          rules: { [api]: { persist: true, idempotencyKey: true } },
        });
        current = { throttler, undo: throttler.install() };
        throttler.pause();
        await closing;
        fetch(`${api}/notes`, { method: 'POST', body: `${version}` }).catch(() => {});
        await throttler.tickets().at(-1).persisted;
      }
      current.throttler.resume();
    }, undoes);
    await expect.poll(() => bodiesOf(api.calls)).toEqual(['0', '1', '2']);
  });

  describe('a hook’s own calls do not wait for the hook', () => {
    test('in prepare: at once through the global, or later through its fetch or a bypass rule', async () => {
      await tab.evaluate(async () => {
        async function prepare(_request, context) {
          await fetch(`${api}/at-once`);
          await context.fetch(`${api}/given`);
          await fetch(`${api}/bypassed`);
        }
        counted({ rules: { [api]: { concurrency: 1, prepare }, [`${api}/bypassed`]: { bypass: true } } }).install();
        await fetch(`${api}/item`);
      });
      expect(paths()).toEqual(['/at-once', '/given', '/bypassed', '/item']);
    });

    test('in reauthenticate: through the global, at any time', async () => {
      api.script('/item', { status: 401 });
      const status = await tab.evaluate(async () => {
        async function reauthenticate() {
          await fetch(`${api}/at-once`, { method: 'POST' });
          await fetch(`${api}/later`, { method: 'POST' });
        }
        counted({ rules: { [api]: { concurrency: 1, reauthenticate } } }).install();
        return (await fetch(`${api}/item`)).status;
      });
      expect(status).toBe(200);
      expect(paths()).toEqual(['/item', '/at-once', '/later', '/item']);
    });
  });
});
