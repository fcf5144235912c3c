// @vitest-environment node
import { expect, test } from 'vitest';
import { seededRandom } from '../../support/random.js';
import { advance, finish, fateOf, openTab, range, server, sleep, useWorld } from './world.js';

useWorld();

/** Returns what aborts the call. */
function call(tab, write, path = '/like', wrap = (body) => body) {
  const [method, body] = write.split(' ');
  const caller = new AbortController();
  void fateOf(tab.send(`${method} ${path}`, wrap(body), {}, { signal: caller.signal }));
  return () => caller.abort();
}

/** Makes the calls together, and lets them all time out. */
async function timeOut(tab, writes, ...rest) {
  const aborts = writes.map((write) => call(tab, write, ...rest));
  await advance(200);
  aborts.forEach((abort) => abort());
  await advance(50);
}

const networks = {
  offline() {
    navigator.onLine = false;
    server.isDown = true;
  },
  failing: () => (server.isDown = true),
  slow: () => (server.respond = () => sleep(1500)),
  quick() {},
};

async function effectsOf(tab, path = '/like') {
  server.isDown = false;
  await finish(tab.idle());
  await advance();
  expect(tab.status()).toMatchObject({ stored: 0, failed: 0 });
  return server.effects.filter((one) => one.path === path).map(({ method, body }) => `${method} ${body}`);
}

const toggle = (first, second = first) => [`${first} on`, `${second} off`, `${first} on`];
const overwriting = [
  toggle('PUT'),
  toggle('PATCH'),
  toggle('PUT', 'PATCH'),
  toggle('PATCH', 'POST'),
  toggle('POST', 'DELETE'),
];

test.each([
  ...Object.keys(networks).flatMap((network) => overwriting.map((writes) => [network, writes])),
  // A POST that the server has had is not made again: that is what a retry looks like.
  ['offline', toggle('POST')],
  ['failing', toggle('POST')],
])('on a network that is %s, the last of %j holds whenever their callers abort', async (network, writes) => {
  const random = seededRandom(7);
  networks[network]();
  const tab = openTab();
  const paths = range(20).map((n) => `/likes/${n}`);
  for (const path of paths) {
    const wrap = random() < 0.3 ? (body) => new Blob([body]) : undefined;
    let time = 0;
    for (const write of writes) {
      const patience = random() < 0.2 ? undefined : random() ** 2 * 1500;
      setTimeout(
        () => {
          const abort = call(tab, write, path, wrap);
          if (patience) setTimeout(abort, patience);
        },
        (time += random() ** 2 * 1000),
      );
    }
  }
  await advance(5000);
  for (const path of paths) expect((await effectsOf(tab, path)).at(-1), path).toBe(writes.at(-1));
});

test.each(['offline', 'failing', 'slow'].flatMap((network) => ['POST', 'PATCH'].map((method) => [network, method])))(
  'on a network that is %s, a client that retries each %s of several makes each once, in order',
  async (network, method) => {
    networks[network]();
    const tab = openTab({ idempotencyKey: network === 'failing' });
    const writes = ['a', 'b', 'c'].map((body) => `${method} ${body}`);
    for (let round = 0; round < 2; round++) {
      const aborts = [];
      for (const write of writes) {
        aborts.push(call(tab, write));
        await advance(100);
      }
      aborts.forEach((abort) => abort());
      await advance(50);
    }
    await timeOut(tab, writes);
    expect(await effectsOf(tab)).toEqual(writes);
  },
);

test.each([
  ['offline', 'POST', ['b', 'a']],
  ['offline', 'PATCH', ['b', 'a']],
  ['slow', 'POST', ['a', 'b']],
])('on a network that is %s, a %s that is retried after another is made once', async (network, method, expected) => {
  networks[network]();
  const tab = openTab({ idempotencyKey: false });
  for (const body of ['a', 'b', 'a']) await timeOut(tab, [`${method} ${body}`]);
  expect(await effectsOf(tab)).toEqual(expected.map((body) => `${method} ${body}`));
});

test('a POST that is aborted to make way for the next is not awaited as a retry', async () => {
  networks.slow();
  const tab = openTab();
  let abort;
  for (const write of toggle('POST')) {
    abort?.();
    abort = call(tab, write);
    await advance(200);
  }
  expect(await effectsOf(tab)).toEqual(toggle('POST'));
});

test('a retried POST stays ahead of a write that may need it', async () => {
  networks.offline();
  const tab = openTab();
  await timeOut(tab, ['POST a', 'POST b']);
  call(tab, 'PATCH c', '/like/a');
  await timeOut(tab, ['POST a']);
  await effectsOf(tab);
  expect(server.bodies).toEqual(['a', 'b', 'c']);
});

test.each([
  ['another tab', () => openTab().queue('PUT /like', 'off')],
  ['an unstored call', (tab) => tab.queue('PUT /like', 'off', { persist: false })],
])('going back to a value that %s has overwritten is no retry', async (_who, overwrite) => {
  networks.slow();
  const tab = openTab();
  await timeOut(tab, ['PUT on']);
  overwrite(tab);
  await advance();
  call(tab, 'PUT on');
  expect(await effectsOf(tab)).toEqual(toggle('PUT'));
});
