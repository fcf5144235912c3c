// @vitest-environment node
import { createThrottler } from 'sluice-fetch';
import { expect, onTestFinished, test, vi } from 'vitest';
import { advance, origin, range, useFakeClock, watch } from '../rig.js';

useFakeClock();

const token = () => new Promise((resolve) => setTimeout(resolve, 5, 'secret'));

function installOver(wrapper) {
  const sent = [];
  vi.stubGlobal('fetch', async (input, init) => {
    if (!`${input.url ?? input}`.startsWith('data:')) sent.push(new Request(input, init));
    return new Response();
  });
  onTestFinished(() => vi.unstubAllGlobals());
  onTestFinished(createThrottler({ fetch: wrapper, rules: { [origin]: { concurrency: 1 } } }).install());
  return sent;
}

test.each([
  ['passes its arguments on', async (...call) => (await token(), fetch(...call))],
  ['adds a header', async (input, init) => fetch(input, { ...init, headers: { authorization: await token() } })],
  ['parses the URL', async (input, init) => (await token(), fetch(new URL(input), init))],
  ['makes a Request of both', async (input, init) => (await token(), fetch(new Request(input, init)))],
  [
    'makes the Request first, and sends a copy of a copy',
    async (input, init) => {
      const request = new Request(input, init);
      return fetch(new Request(request.clone(), { headers: { authorization: await token() } }));
    },
  ],
])('a wrapped fetch that calls the installed global after an await and %s works', async (_how, wrapper) => {
  const sent = installOver(wrapper);
  const urls = [...range(3, () => `${origin}/a`), 'https://other.example.com/'];
  const replies = urls.map((url) => watch(fetch(url)));
  await advance(100);
  expect(replies.map(({ value }) => value?.ok)).toEqual([true, true, true, true]);
  expect(sent.map(({ url }) => url).toSorted()).toEqual(urls);
});

const rebuilding = async (input, init) => (
  await token(),
  fetch(`${input}?signed`, { method: init.method, body: init.body })
);

test.each([
  ['that a rule takes', `${origin}/a`],
  ['that no rule takes', 'https://other.example.com/a'],
])('a wrapped fetch that rebuilds init after an await fails a request %s, and says why', async (_which, url) => {
  const wrapper = vi.fn(rebuilding);
  const sent = installOver(wrapper);
  const reply = watch(fetch(url, { method: 'POST', body: 'a' }));
  await advance(20);
  expect(reply.error.message).toMatch(/calls the global fetch without the init/);
  await advance(60_000);
  expect(wrapper.mock.calls.length).toBeLessThan(5);
  expect(sent).toEqual([]);
});

test.each([
  ['drops init at once', (input) => fetch(input)],
  ['never calls the global', async () => (await token(), new Response())],
])('two calls to one URL are not taken for a loop where the wrapped fetch %s', async (_how, wrapper) => {
  installOver((...call) => Promise.all([wrapper(...call), token()]).then(([response]) => response));
  const first = watch(fetch(`${origin}/a`));
  await advance(1);
  const second = watch(fetch(`${origin}/a`));
  await advance(100);
  expect([first.value.ok, second.value.ok]).toEqual([true, true]);
});

test("the app's own Request to a URL that is being sent still takes its turn", async () => {
  const sent = installOver(async (input, init) => (await token(), fetch(new Request(input, init))));
  range(2, () => fetch(new Request(`${origin}/a`)));
  await advance(1);
  void fetch(new Request(`${origin}/a`));
  await advance(5);
  expect(sent).toHaveLength(1);
  await advance(100);
  expect(sent).toHaveLength(3);
});

test('Request works as before while it is installed, and is the platform’s again afterwards', () => {
  const [Platform, earlier] = [Request, new Request(origin)];
  const undo = createThrottler({ fetch: (...call) => fetch(...call) }).install();
  class Special extends Request {}
  expect(earlier).toBeInstanceOf(Request);
  expect(new Request(origin)).toBeInstanceOf(Platform);
  expect(new Special(origin)).toBeInstanceOf(Special);
  undo();
  expect(Request).toBe(Platform);
});
