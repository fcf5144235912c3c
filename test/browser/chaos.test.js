import { describe, expect, test } from 'vitest';
import { audit } from '../chaos/audit.js';
import { chaosSite, runChaos } from '../chaos/chaos.js';
import { inEachBrowser } from '../support/index.js';

inEachBrowser(
  (browser) => {
    test.for([
      { seed: 1, isLimited: false, hasReconcile: true, setting: 'sent one by one' },
      { seed: 2, isLimited: true, setting: 'limited and batched' },
      { seed: 3, isLimited: false, isBesideOld: true, setting: 'beside a tab of release 0.2.0' },
    ])(
      'no write is lost, doubled or reordered while tabs die and the network fails: $setting',
      { timeout: 240_000 },
      async ({ seed, isLimited, isBesideOld, hasReconcile }) => {
        const site = await browser.openSite(chaosSite);
        const goal = { writes: 200, deaths: 9 };
        const { faults, counts } = await runChaos({
          browserName: browser.name,
          site,
          seed,
          goal,
          isLimited,
          isBesideOld,
          hasReconcile,
        });

        expect(faults, faults.join('\n')).toEqual([]);
        const troubles = ['outages', 'gatewayOutages', 'signInWalls', 'aborted', 'identical', 'probes'];
        for (const mishap of ['reload', 'close', 'crash', 'freeze', ...troubles]) {
          expect(counts[mishap], mishap).toBeGreaterThan(0);
        }
        expect(counts.effects).toBeGreaterThan(goal.writes / 2);
        expect(counts.batches > 0).toBe(isLimited);
      },
    );
  },
  // It crashes processes, so it has a browser of its own.
  { launch: {} },
);

describe('the audit of a chaos run', () => {
  const write = (id, changes) => ({
    id,
    method: 'PUT',
    path: '/lists/1',
    body: `write-${id}`,
    isKeyed: true,
    page: 1,
    calledAt: id,
    storedAt: id + 10,
    ...changes,
  });
  const [a, b] = [write(1), write(2)];
  const unkeyed = write(1, { isKeyed: false });
  const reconciled = { ...unkeyed, isReconciled: true };
  const logOf = (...lines) => ({
    log: lines.map((line) => line.split(' ')).map(([method, path]) => ({ method, path, id: 1 })),
  });
  const below = write(2, { path: '/lists/1/items/1' });
  const beside = write(2, { path: '/lists/10' });
  const otherPageLater = write(20, { page: 2 });
  const otherPageMeanwhile = write(2, { page: 2 });
  const [first, second] = [write(1, { sequence: 's' }), write(2, { sequence: 's', path: '/orders' })];

  const aborted = write(1, { abortAfter: 5 });
  const toldAt = (time) => ({
    failed: [[1, 'aborted']],
    aborts: [{ id: 1, toldAt: time }],
    lastSentAt: new Map([[1, 50]]),
  });
  const twins = [1, 2].map((id) => write(id, { body: 'equal', headers: { 'x-write': `write-${id}` } }));

  test.for([
    ['a clean run', [a, b], [a, b], []],
    ['a missing effect', [a], [], ['lost']],
    ['a second effect', [a], [a, a], ['doubled']],
    ['a changed body', [a], [{ ...a, body: 'write-1 changed' }], ['altered']],
    ['a swap on one path', [a, b], [b, a], ['out of order']],
    ['a swap with a path below', [a, below], [below, a], ['out of order']],
    ['a swap in a sequence', [first, second], [second, first], ['out of order']],
    ['a swap with a later write of another page', [a, otherPageLater], [otherPageLater, a], ['out of order']],
    ['a swap of unrelated paths', [a, beside], [beside, a], []],
    ['a swap of writes made side by side', [a, otherPageMeanwhile], [otherPageMeanwhile, a], []],
    ['a write that was never confirmed', [write(1, { storedAt: undefined })], [], []],
    ['an unkeyed write in failed()', [unkeyed], [], [], { failed: [[1, 'unknown-outcome']] }],
    ['a keyed write in failed()', [a], [], ['given up'], { failed: [[1, 'unknown-outcome']] }],
    ['a write that left before its abort', [aborted], [aborted], [], toldAt(60)],
    ['a write that left after its abort', [aborted], [], ['sent after its abort'], toldAt(40)],
    ['an abort that no caller made', [a], [], ['given up'], { failed: [[1, 'aborted']] }],
    ['equal writes with an effect each', twins, twins, []],
    ['equal writes taken for one', twins, twins.slice(0, 1), ['lost']],
    ['a write under reconcile in failed()', [reconciled], [], ['given up'], { failed: [[1, 'unknown-outcome']] }],
    ['a probe and a lookup', [reconciled], [reconciled], [], logOf('PUT /lists/1', 'GET /health', 'GET /arrivals/1')],
    ['a HEAD request', [a], [a], ['not asked for'], logOf('HEAD /lists/1')],
    ['a lookup under no reconcile', [a], [a], ['not asked for'], logOf('GET /arrivals/1')],
    ['a bulk call under no batch', [a], [a], ['not asked for'], logOf('POST /$batch')],
    ['a write that is still stored', [a], [a], ['stuck'], { stored: [1] }],
  ])('judges %s', ([, writes, effects, expected, outbox]) => {
    const faults = audit({ writes, effects, stored: [], failed: [], ...outbox });
    expect(faults.map((fault) => fault.split(':')[0])).toEqual(expected);
  });
});
