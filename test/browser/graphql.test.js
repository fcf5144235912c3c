// The examples of docs/graphql.md, as written, against real servers.
import { initTRPC, TRPCError } from '@trpc/server';
import { createExpressMiddleware } from '@trpc/server/adapters/express';
import { expect, test } from 'vitest';
import { inEachBrowser } from '../support/index.js';
import { graphqlApi, graphqlServers, limitedApp } from './backends/graphql-servers.js';
import { examplesOf, runExamples } from './backends/guide.js';

const CLIENTS = ['Apollo Client', 'urql', 'graphql-request'];
const DOUBLE = 'query Double($n: Int!) { double(n: $n) }';
const ADD = '# Saves it\nmutation Add($text: String!) { addNote(text: $text) }';
const SIGN_IN = 'mutation SignIn($password: String!) { signIn(password: $password) }';

const storedCount = (tab) => tab.evaluate(async () => (await throttler.stored()).length);
const failures = (tab) =>
  tab.evaluate(async () =>
    Promise.all((await throttler.failed()).map(async (one) => [one.reason, await one.response.text()])),
  );

function failFirstCall(api, path) {
  api.gateway = (request) => {
    if (!request.path.startsWith(path)) return undefined;
    api.gateway = () => undefined;
    return 502;
  };
}

function trpcApi() {
  const api = Object.assign(limitedApp('/trpc', { limit: 20 }), { notes: [] });
  const { router, procedure } = initTRPC.create();
  function add({ input }) {
    if (!input) throw new TRPCError({ code: 'BAD_REQUEST', message: 'A note needs a text' });
    return api.notes.push(input);
  }
  const routes = {
    double: procedure.input(Number).query(({ input }) => 2 * input),
    add: procedure.input(String).mutation(add),
  };
  api.app.use('/trpc', createExpressMiddleware({ router: router(routes) }));
  return api;
}

inEachBrowser((browser) => {
  async function openGuide(headings, { app }, script) {
    const workers = await examplesOf('graphql.md', headings);
    const modules = { page: new URL(`pages/${script}.js`, import.meta.url) };
    const tab = await browser.openTab({ workers, modules, listener: app });
    await runExamples(tab, workers);
    return { tab, start: () => runExamples(tab, workers) };
  }

  test.for(Object.keys(graphqlServers))('three clients work with %s behind a limiter', async (server) => {
    const api = await graphqlApi(server, { limit: 20 });
    const { tab, start } = await openGuide(['Set up', 'Clients'], api, 'graphql-clients');

    for (const name of CLIENTS) {
      api.calls.length = 0;
      failFirstCall(api, '/graphql');
      const numbers = Array.from({ length: 60 }, (_, index) => index % 30);
      const results = await tab.evaluate(
        (name, text, numbers) =>
          Promise.all(numbers.map(async (n) => (await modules.page.clients[name].query(text, { n })).double)),
        name,
        DOUBLE,
        numbers,
      );
      expect(results, name).toEqual(numbers.map((n) => 2 * n));
      expect(api.calls[0].status, name).toBe(502);
      expect(
        api.calls.some(({ body }) => Array.isArray(body)),
        `${name} batches`,
      ).toBe(true);
      const answered = api.calls.filter(({ status }) => status === 200);
      expect(
        answered.flatMap(({ body }) => body),
        `${name} shares equal queries`,
      ).toHaveLength(30);

      const signIn = (isLogin) =>
        tab.evaluate(
          (name, ...args) => modules.page.clients[name].mutate(...args).catch(({ message }) => message),
          name,
          SIGN_IN,
          { password: 'hunter2' },
          isLogin,
        );
      expect(await signIn(false), name).toContain('persist: false');
      expect(await signIn(true), name).toEqual({ signIn: true });
      // The next client must not find a throttler that has learned to distrust the bulk endpoint.
      await tab.reload();
      await start();
    }

    api.gateway = () => 502;
    api.calls.length = 0;
    const texts = CLIENTS.flatMap((name) => [`${name} 1`, '', `${name} 2`]);
    for (const [index, name] of CLIENTS.entries()) {
      await tab.evaluate(
        (name, document, texts) =>
          texts.forEach((text) => modules.page.clients[name].mutate(document, { text }).catch(() => {})),
        name,
        ADD,
        texts.slice(3 * index, 3 * index + 3),
      );
      await expect.poll(() => storedCount(tab)).toBe(3 * index + 3);
    }
    await tab.reload();
    api.gateway = () => undefined;
    await start();

    await expect.poll(() => storedCount(tab)).toBe(0);
    expect(api.notes).toEqual(texts.filter(Boolean));
    expect(await failures(tab)).toEqual(
      CLIENTS.map(() => ['rejected', expect.stringContaining('A note needs a text')]),
    );
    expect(api.calls.filter(({ body }) => Array.isArray(body))).toEqual([]);
    expect(tab.errors).toEqual([]);
  });

  test.for(['httpLink', 'httpBatchLink'])('tRPC with %s retries queries and keeps mutations', async (link) => {
    const api = trpcApi();
    const { tab, start } = await openGuide(['tRPC'], api, 'trpc');
    await tab.evaluate((link) => {
      const links = [modules.page[link]({ url: '/trpc', fetch: throttler.fetch })];
      window.trpc = modules.page.createTRPCUntypedClient({ links });
    }, link);

    api.gateway = () => 502;
    await tab.evaluate(() => ['first', '', 'second'].forEach((text) => trpc.mutation('add', text).catch(() => {})));
    await expect.poll(() => storedCount(tab)).toBe(link === 'httpLink' ? 3 : 1);
    await tab.reload();
    api.gateway = () => undefined;
    await start();
    await expect.poll(() => storedCount(tab)).toBe(0);
    expect(api.notes).toEqual(['first', 'second']);
    expect(await failures(tab)).toEqual([['rejected', expect.stringContaining('A note needs a text')]]);

    api.calls.length = 0;
    failFirstCall(api, '/trpc');
    const results = await tab.evaluate((link) => {
      const links = [modules.page[link]({ url: '/trpc', fetch: throttler.fetch })];
      const trpc = modules.page.createTRPCUntypedClient({ links });
      return Promise.all([1, 1, 1].map((n) => trpc.query('double', n)));
    }, link);
    expect(results).toEqual([2, 2, 2]);
    expect(api.calls.map(({ status }) => status)).toEqual([502, 200]);
  });
});
