// @vitest-environment node
// A failed write is queued again, and its client, which heard of the failure, also calls again.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { advance, crash, fateOf, finish, openTab, range, reasonsOf, server, sleep, useWorld } from './world.js';

useWorld();

const STEPS = ['a', 'b', 'c'];
const effects = () => server.effects.map(({ body }) => body);

describe.each([
  ['text and no key', (text) => text, false],
  ['text and a key', (text) => text, true],
  ['blobs and no key', (text) => new Blob([text]), false],
])('a failed sequence with %s', (_kind, bodyOf, idempotencyKey) => {
  async function failAll() {
    const tab = openTab({ sequence: 'checkout', retry: false, idempotencyKey });
    const send = (step) => tab.send(`POST /${step}`, bodyOf(step));
    server.respond = () => 500;
    expect(await finish(Promise.all(STEPS.map(send).map(fateOf)))).toEqual([500, 'DependencyError', 'DependencyError']);
    server.respond = () => 200;
    server.calls.length = 0;
    return { tab, echo: async (step) => (await (await send(step)).json()).echo };
  }

  async function expectOnceEach(tab) {
    await finish(tab.idle());
    expect([server.bodies, await reasonsOf(tab)]).toEqual([STEPS, []]);
  }

  test.each([0, 5000])('is made once if its client repeats the steps %i ms apart', async (pause) => {
    const { tab, echo } = await failAll();
    for (const step of STEPS) {
      expect(await finish(echo(step))).toBe(step);
      await advance(pause);
    }
    await expectOnceEach(tab);
  });

  test('is made once if its client repeats all steps together', async () => {
    const { tab, echo } = await failAll();
    expect(await finish(Promise.all(STEPS.map(echo)))).toEqual(STEPS);
    await expectOnceEach(tab);
  });

  test('keeps its order if its client skips a step', async () => {
    const { tab, echo } = await failAll();
    expect(await finish(Promise.all(['a', 'c'].map(echo)))).toEqual(['a', 'c']);
    await expectOnceEach(tab);
  });

  test('is made once if the first repeat takes minutes', async () => {
    const { tab, echo } = await failAll();
    server.respond = ({ body }) => sleep(body === 'a' ? 100_000 : 0);
    for (const step of STEPS) expect(await finish(echo(step))).toBe(step);
    await expectOnceEach(tab);
  });

  test('is made once if retry() has queued it already', async () => {
    const { tab, echo } = await failAll();
    await finish((await finish(tab.failed()))[0].retry());
    for (const step of STEPS) expect(await finish(echo(step))).toBe(step);
    await expectOnceEach(tab);
  });

  test('gives its client the replies that another tab has fetched and handled', async () => {
    const { tab, echo } = await failAll();
    const other = openTab({ sequence: 'checkout' });
    other.onResult(() => {});
    tab.freeze();
    await finish((await finish(other.failed()))[0].retry());
    await advance();
    expect(effects()).toEqual(STEPS);
    tab.thaw();
    for (const step of STEPS) expect(await finish(echo(step))).toBe(step);
    await expectOnceEach(tab);
  });

  test('takes only one repeat of a step for a retry', async () => {
    const { echo } = await failAll();
    for (const step of ['a', 'b', 'b']) await finish(echo(step));
    expect(effects()).toEqual(['a', 'b', 'c', 'b']);
  });

  test('is made once after it has failed a second time', async () => {
    const { tab, echo } = await failAll();
    server.respond = () => 500;
    await finish(echo('a'));
    server.respond = () => 200;
    server.calls.length = 0;
    for (const step of STEPS) expect(await finish(echo(step))).toBe(step);
    await expectOnceEach(tab);
  });
});

describe('a retry of a write that another tab has queued again and adopted', () => {
  async function retryBeside() {
    const [tab, other] = range(2).map(() => openTab({ retry: false, idempotencyKey: false }));
    server.respond = () => 500;
    await finish(tab.send('POST /notes', 'a'));
    server.respond = () => 200;
    other.pause();
    tab.freeze();
    await finish((await finish(other.failed()))[0].retry());
    await advance();
    tab.thaw();
    await advance();
    const retry = fateOf(tab.send('POST /notes', 'a'));
    await advance();
    return { tab, other, retry };
  }

  test('rejects if the write is discarded', async () => {
    const { other, retry } = await retryBeside();
    await finish((await finish(other.stored()))[0].discard());
    expect(await finish(retry)).toBe('StorageError');
  });

  test('does not hold up close(), which leaves the write to that tab', async () => {
    const { tab, other, retry } = await retryBeside();
    await finish(tab.close(), 1000);
    other.resume();
    await finish(other.idle());
    expect([await retry, effects()]).toEqual(['ClosedError', ['a']]);
  });
});

test('equal steps that are repeated together stay as many', async () => {
  const tab = openTab({ sequence: 'tally', retry: false, idempotencyKey: false });
  const sendAll = () => finish(Promise.all(range(3).map(() => fateOf(tab.send('POST /clicks', 'one')))));
  server.respond = () => 500;
  await sendAll();
  server.respond = () => 200;
  expect([await sendAll(), effects(), await reasonsOf(tab)]).toEqual([[200, 200, 200], ['one', 'one', 'one'], []]);
});

test('however a client repeats a sequence until it succeeds, each step is made once and in order', async () => {
  const round = fc.record({ failing: fc.nat(5), isTogether: fc.boolean(), pause: fc.constantFrom(0, 15, 3000) });
  const steps = range(5).map(String);
  const property = fc.asyncProperty(fc.array(round, { maxLength: 3 }), fc.boolean(), async (rounds, isBinary) => {
    const tabs = range(2).map(() => openTab({ sequence: 'checkout', idempotencyKey: false }));
    const send = (step) => fateOf(tabs[1].send('POST /steps', isBinary ? new Blob([step]) : step));
    let left = steps;
    server.effects.length = 0;
    // A client that has not heard of a step's failure hears of it first, so it takes two rounds with none.
    for (const { failing, isTogether, pause } of [{ failing: 1, isTogether: true, pause: 0 }, ...rounds, {}, {}]) {
      server.respond = ({ body }) => (body === `${failing}` ? 500 : 200);
      const fates = [];
      for (const step of left) {
        fates.push(send(step));
        if (!isTogether && (await finish(fates.at(-1))) !== 200) break;
        if (!isTogether) await advance(pause ?? 0);
      }
      const heard = await finish(Promise.all(fates));
      left = left.filter((_step, index) => heard[index] !== 200);
    }
    await finish(tabs[1].idle());
    expect([left, effects(), await reasonsOf(tabs[0])]).toEqual([[], steps, []]);
    await crash((database) => (database.log = []));
  });
  await fc.assert(property, { seed: 77, numRuns: 100, endOnFailure: true });
});
