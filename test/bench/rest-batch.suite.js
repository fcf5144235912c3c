import { setTimeout as sleep } from 'node:timers/promises';
import { getRequestListener } from '@hono/node-server';
import { os } from '@orpc/server';
import { RPCHandler } from '@orpc/server/fetch';
import { BatchHandlerPlugin } from '@orpc/server/plugins';
import { Hono } from 'hono';
import { batchHandler } from 'sluice-fetch/server';
import { printTable } from '../support/table.js';
import { byName, interleave, median, ratio, verdict } from './measure.js';

const LATENCY = 50;
const SLOW = 2000;
const OURS = 'restBatch';
const PLAIN = 'plain fetch';

async function record({ id, delay }) {
  if (delay) await sleep(delay);
  return { id, title: `Item ${id}`, done: false };
}

/** One Hono app serves all three, over HTTP/1.1. Every trip to it waits out the latency first. */
function createListener() {
  const rpc = new RPCHandler(
    { item: os.handler(({ input }) => record(input)) },
    { plugins: [new BatchHandlerPlugin({ maxSize: 100 })] },
  );
  const app = new Hono();
  const batch = batchHandler(app.fetch);
  app.post('/api/batch', ({ req, env }) => batch(req.raw, env));
  app.get('/api/items/:id', async (context) => {
    const found = await record({ id: Number(context.req.param('id')), delay: Number(context.req.query('delay')) });
    return context.json(found, 200, { 'cache-control': 'no-store' });
  });
  app.all('/rpc/*', async ({ req }) => (await rpc.handle(req.raw, { prefix: '/rpc' })).response);
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  return (request, response) => setTimeout(listener, LATENCY, request, response);
}

export default async function ({ openSite, quick }) {
  const modules = { page: new URL('rest-batch.page.js', import.meta.url) };
  const tab = await (await openSite({ modules, listener: createListener() })).openTab();
  const names = await tab.evaluate(() => modules.page.names);
  const waitsOf = (name, delays) => tab.evaluate((...args) => modules.page.measure(...args), name, delays);
  const compare = (entrants, measure, rounds, warmups) =>
    interleave(byName(entrants, measure), { rounds: quick ? 1 : rounds, warmups });

  const batchers = names.filter((name) => name !== PLAIN);
  const finish = async (name) => Math.max(...(await waitsOf(name, Array(500).fill(0))));
  // A server runs for long, and its first few calls are slower. Plain fetch takes seconds, nearly all of it latency.
  const finished = { ...(await compare(batchers, finish, 9, 3)), ...(await compare([PLAIN], finish, 1, 0)) };
  printTable(
    `Milliseconds until 500 small reads are done, over HTTP/1.1 with ${LATENCY} ms of latency`,
    names.map((name) => ({ name, ms: Math.round(finished[name]), sooner: ratio(finished[PLAIN], finished[name]) })),
  );

  const othersBeside = async (name, delay) => median((await waitsOf(name, [delay, ...Array(49).fill(0)])).slice(1));
  const medians = await compare(
    batchers,
    async (name) => ({ without: await othersBeside(name, 0), beside: await othersBeside(name, SLOW) }),
    3,
  );
  printTable(
    `The median milliseconds of 49 reads, without and beside one of ${SLOW} ms in their call`,
    Object.entries(medians).map(([name, { without, beside }]) => ({
      name,
      without: Math.round(without),
      beside: Math.round(beside),
      slower: ratio(beside, without),
    })),
  );
  console.log(verdict('10x sooner than plain fetch', finished[PLAIN] >= 10 * finished[OURS]));
  console.log(verdict('Within 1.2x beside a slow item', medians[OURS].beside <= 1.2 * medians[OURS].without));
}
