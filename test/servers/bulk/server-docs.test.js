// What docs/server.md says of the bulk endpoint, on real frameworks and a real limiter.
import { readFile } from 'node:fs/promises';
import { getRequestListener } from '@hono/node-server';
import express from 'express';
import express5 from 'express5';
import { rateLimit } from 'express-rate-limit';
import { Hono } from 'hono';
import { Hono as Hono5 } from 'hono5';
import { createThrottler, restBatch } from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { fetchNodeHandler, toNodeHandler } from 'srvx/node';
import { describe, expect, test, vi } from 'vitest';
import { serve } from '../../support/index.js';
import { mountOnExpress } from './frameworks.js';

const markdown = await readFile(new URL('../../../docs/server.md', import.meta.url), 'utf8');
const exampleUnder = (title) => /```\w+\n(.*?)```/s.exec(markdown.split(`### ${title}\n`)[1])[1];

const ROUTES = {
  Hono: "app.get('/api/notes/:id', (c) => c.json({ id: c.req.param('id') }))",
  Express: "app.get('/api/notes/:id', (req, res) => res.json({ id: req.params.id }))",
};

function appOf(title, versions) {
  const imports = { Hono, express, batchHandler, fetchNodeHandler, toNodeHandler, ...versions };
  const body = exampleUnder(title).replace(/^import .+$/gm, '');
  return new Function(...Object.keys(imports), `${body}\nreturn ${ROUTES[title]};`)(...Object.values(imports));
}

async function readNotes(listener, count) {
  const { origin } = await serve(listener);
  const network = vi.fn(fetch);
  const batch = restBatch({ endpoint: `${origin}/api/batch` });
  const throttler = createThrottler({ user: () => null, rules: { [origin]: { batch } }, fetch: network });
  const read = async (_, id) => (await (await throttler.fetch(`${origin}/api/notes/${id}`)).json()).id;
  return { ids: await Promise.all(Array.from({ length: count }, read)), calls: network.mock.calls.length };
}

test.each([
  ['Hono', 4, { Hono }],
  ['Hono', 5, { Hono: Hono5 }],
  ['Express', 4, { express }],
  ['Express', 5, { express: express5 }],
])('the example for %s answers seven requests in one call on version %i', async (title, _, versions) => {
  const app = appOf(title, versions);
  const listener = title === 'Hono' ? getRequestListener(app.fetch, { overrideGlobalObjects: false }) : app;
  expect(await readNotes(listener, 7)).toEqual({ ids: [...'0123456'], calls: 1 });
});

test.each([
  [4, express],
  [5, express5],
])('the example for Express passes on every cookie that an item sets on version %i', async (_, version) => {
  const app = appOf('Express', { express: version }).put('/api/notes/1', (req, res) =>
    res.cookie('session', 'a').cookie('csrf', 'b').end(),
  );
  const { origin } = await serve(app.delete('/api/notes/1', (req, res) => res.end()));
  const init = { method: 'POST', headers: { 'content-type': 'application/x-sluice-batch' } };
  const reply = await fetch(`${origin}/api/batch`, { ...init, body: exampleUnder('The format') });
  expect(reply.headers.getSetCookie()).toEqual(['session=a; Path=/', 'csrf=b; Path=/']);
});

test('the example of the format is a call that runs', async () => {
  const seen = [];
  const handle = async (item) => (seen.push(`${item.method} ${item.url} ${await item.text()}`), new Response());
  const init = { method: 'POST', headers: { 'content-type': 'application/x-sluice-batch' } };
  const call = new Request('https://app.test/api/batch', { ...init, body: exampleUnder('The format') });
  await (await batchHandler(handle)(call)).text();
  expect(seen).toEqual(['PUT https://app.test/api/notes/1 Milk', 'DELETE https://app.test/api/notes/1 ']);
});

describe('express-rate-limit', () => {
  const limiterOf = (limit) => rateLimit({ limit, windowMs: 1000, standardHeaders: 'draft-8' });
  const route = (app) => app.get('/api/notes/:id', (req, res) => res.json({ id: req.params.id }));

  const after = (limiter, app = express()) => (mountOnExpress(app), route(app.use(limiter)));
  const ahead = (limiter, app = express().use(limiter)) => (mountOnExpress(app), route(app));
  const outside = (limiter) => express().use(limiter, appOf('Express'));

  test.each([
    ['after the endpoint counts each item', after, 10],
    ['ahead of the endpoint counts the call too', ahead, 11],
    ['in an outer app counts the call alone', outside, 1],
  ])("%s, against the client's address", async (_, build, hits) => {
    const limiter = rateLimit({ limit: 100, windowMs: 60_000 });
    await readNotes(build(limiter), 10);
    expect((await limiter.getKey('127.0.0.1')).totalHits).toBe(hits);
  });

  test('refuses the items past its limit, and those go again', async () => {
    const { ids } = await readNotes(after(limiterOf(6)), 10);
    expect(ids.map(Number)).toEqual([...Array(10).keys()]);
  });
});
