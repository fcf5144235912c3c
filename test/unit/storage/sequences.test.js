// @vitest-environment node
import { odataBatch } from 'sluice-fetch';
import { describe, expect, test } from 'vitest';
import {
  advance,
  API,
  crash,
  fateOf,
  finish,
  leaveBehind,
  never,
  NO_KEYS,
  openTab,
  range,
  reasonsOf,
  server,
  sleep,
  useWorld,
} from './world.js';

useWorld();

describe('a stored sequence', () => {
  const steps = ['a', 'b', 'c'].map((body) => [`POST /${body}`, body, { sequence: 'checkout' }]);
  const failFirst = () => (server.respond = ({ body }) => (body === 'a' ? 422 : 200));

  test('fails behind a failure, also what is called later, and goes on in order when that is retried', async () => {
    failFirst();
    await leaveBehind(steps);
    const tab = openTab();
    await finish(tab.idle());
    expect(await finish(fateOf(tab.send('POST /d', 'd', { sequence: 'checkout' })))).toBe('DependencyError');
    expect(await reasonsOf(tab)).toEqual(['rejected', ...range(3).map(() => 'dependency-failed')]);
    server.respond = () => 200;
    await finish((await finish(tab.failed()))[0].retry());
    await advance();
    expect(server.bodies).toEqual(['a', 'a', 'b', 'c', 'd']);
  });

  test('stays stopped if the page dies just as its caller hears the failure', async () => {
    failFirst();
    const first = openTab();
    const heard = first.send(...steps[0]);
    first.queue(...steps[1]);
    await finish(heard.then(first.freeze));
    await crash();
    const tab = openTab();
    await finish(tab.idle());
    expect([server.bodies, await reasonsOf(tab)]).toEqual([['a'], ['dependency-failed']]);
  });

  test('fails behind a discarded step in every tab, and keeps its order whichever step is retried', async () => {
    const [first, second] = [openTab(), openTab()];
    first.pause();
    await finish(first.queue(...steps[0]).persisted);
    const fates = steps.slice(1).map((step) => fateOf(second.send(...step)));
    await finish((await finish(second.stored()))[0].discard());
    expect(await finish(Promise.all(fates))).toEqual(['DependencyError', 'DependencyError']);
    first.resume();
    await finish((await finish(second.failed()))[1].retry());
    await advance();
    expect(server.bodies).toEqual(['b', 'c']);
  });

  test('is not stopped by the failure of a later step', async () => {
    const tab = openTab();
    tab.pause();
    const first = fateOf(tab.send(...steps[0]));
    expect(await finish(fateOf(tab.send('POST /b', 'b', { sequence: 'checkout', maxWait: 500 })))).toBe(
      'WaitTimeoutError',
    );
    tab.resume();
    expect(await finish(first)).toBe(200);
  });

  test('goes on in a tab that wakes to find that another has delivered its adopted steps', async () => {
    await leaveBehind(steps.slice(0, 2));
    const sleeper = openTab();
    sleeper.pause();
    const fate = fateOf(sleeper.send(...steps[2]));
    await advance();
    sleeper.freeze();
    openTab().pause(`${API}/c`);
    await advance();
    sleeper.thaw();
    await advance();
    expect(await Promise.race([fate, 'waiting'])).toBe('waiting');
    expect(server.bodies).toEqual(['a', 'b']);
  });
});

describe('a step of a sequence', () => {
  const rule = { sequence: 'checkout' };
  const batched = { ...rule, batch: odataBatch({ endpoint: `${API}/$batch`, keepsOrder: true, threshold: 2 }) };
  const steps = [
    ['POST /orders', 'a'],
    ['POST /payments', 'b'],
  ];

  test('goes on when another tab has finished the one that it was batched with', async () => {
    await leaveBehind(steps, { rule });
    let drop;
    const dropped = new Promise((resolve) => (drop = resolve));
    server.respond = ({ body }) => ({ a: 200, b: never() })[body] ?? dropped;
    const first = openTab(batched);
    await advance();
    const second = openTab(rule);
    // Once a handler has heard it, no trace of the first step is left.
    second.onResult(() => {});
    first.freeze();
    await advance();
    server.respond = () => 200;
    second.freeze();
    first.thaw();
    await advance();
    drop(502);
    await advance(3000);
    expect(server.calls.map(({ path }) => path)).toEqual(['/$batch', '/orders', '/payments', '/payments']);
    expect(await reasonsOf(first)).toEqual([]);
  });

  test('that was on its way in a crash fails with the one before it, and is retried behind it', async () => {
    const unkeyed = { ...rule, ...NO_KEYS };
    await leaveBehind([steps[0], ['PUT /payments', 'b']], { rule: unkeyed });
    server.respond = never;
    openTab({ ...batched, ...unkeyed });
    await advance();
    await crash();
    server.respond = () => 200;
    navigator.onLine = false;
    server.isDown = true;
    const tab = openTab(unkeyed);
    await advance();
    await finish((await finish(tab.failed()))[0].retry());
    server.isDown = false;
    await advance(5000);
    expect([server.calls.map(({ path }) => path), await reasonsOf(tab)]).toEqual([
      ['/$batch', '/orders', '/payments'],
      [],
    ]);
  });

  test.for(['lives', 'dies'])(
    'makes no further attempt if the one before it is discarded while both are on their way, and its tab %s',
    async (fate) => {
      await leaveBehind(steps, { rule });
      server.respond = () => sleep(2000).then(() => 502);
      openTab(batched);
      await advance();
      await finish((await finish(openTab(rule).stored()))[0].discard());
      if (fate === 'dies') await crash();
      const witness = openTab(rule);
      await advance(100_000);
      expect([server.calls.length, await reasonsOf(witness)]).toEqual([1, ['dependency-failed']]);
    },
  );
});
