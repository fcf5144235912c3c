// @vitest-environment node
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { advance, crash, finish, NO_KEYS, openTab, range, reasonsOf, server, signInPage, useWorld } from './world.js';

useWorld();

const networks = {
  working: {},
  down: { isDown: true },
  'bad gateway': { gateway: 502 },
  'no CORS headers': { respond: () => Promise.reject(new TypeError('Failed to fetch')) },
  'signed out': { respond: () => 401 },
  portal: { respond: signInPage },
};

const setNetwork = (name) => Object.assign(server, { isDown: false, gateway: undefined, respond() {} }, networks[name]);

const aWrite = fc.record({ tab: fc.nat(1), path: fc.constantFrom('/a', '/a/1', '/b'), isKeyed: fc.boolean() });

const aSpell = fc.record({
  network: fc.constantFrom(...Object.keys(networks)),
  writes: fc.array(aWrite, { maxLength: 3 }),
  length: fc.constantFrom(15, 300, 20_000),
  ending: fc.constantFrom('nothing', 'crash', 'freeze'),
});

test('whatever the network and the tabs do, a write has one effect in its order, or has no key and is in failed()', () =>
  fc.assert(
    fc.asyncProperty(fc.array(aSpell, { minLength: 2, maxLength: 6 }), async (spells) => {
      const openTabs = () => range(2).map(() => openTab(NO_KEYS));
      const called = [];
      let tabs = openTabs();
      server.effects.length = 0;
      for (const { network, writes, length, ending } of spells) {
        setNetwork(network);
        for (const { tab, path, isKeyed } of writes) {
          const body = `${called.length}`;
          const headers = isKeyed ? { 'idempotency-key': crypto.randomUUID() } : {};
          called.push({ body, path, isKeyed });
          await finish(tabs[tab].queue(`POST ${path}`, body, { meta: body }, { headers }).persisted);
        }
        await advance(length);
        if (ending === 'crash') tabs = await crash().then(openTabs);
        if (ending !== 'freeze') continue;
        tabs[0].freeze();
        await advance();
        tabs[0].thaw();
      }
      setNetwork('working');
      await advance(100);
      tabs[0].retryNow();
      await advance(2 * 60_000);

      const failed = (await finish(tabs[0].failed())).map(({ meta }) => meta);
      const delivered = called.filter(({ body }) => !failed.includes(body));
      expect(tabs[0].status().stored).toBe(0);
      expect(called.filter(({ body, isKeyed }) => isKeyed && failed.includes(body))).toEqual([]);
      expect(new Set([...(await reasonsOf(tabs[0])), 'unknown-outcome']).size).toBe(1);
      expect(new Set(server.applied).size, 'none is doubled').toBe(server.applied.length);
      for (const top of ['/a', '/b']) {
        const bodiesUnder = (writes) =>
          writes.filter(({ path, body }) => path.startsWith(top) && !failed.includes(body)).map(({ body }) => body);
        expect(bodiesUnder(server.effects)).toEqual(bodiesUnder(delivered));
      }
      await crash((database) => (database.log = []));
      // Dead tabs would tick on through every later run.
      vi.clearAllTimers();
    }),
    { seed: 1, numRuns: 25, endOnFailure: true },
  ));
