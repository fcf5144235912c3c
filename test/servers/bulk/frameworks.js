// One app under Hono and under Express, each with its bulk endpoint mounted as docs/server.md shows.
import { setTimeout as sleep } from 'node:timers/promises';
import { getRequestListener } from '@hono/node-server';
import express from 'express';
import { Hono } from 'hono';
import { batchHandler } from 'sluice-fetch/server';
import { fetchNodeHandler, toNodeHandler } from 'srvx/node';

export function mountOnExpress(app, options) {
  const batch = batchHandler(
    (item, { remoteAddress, encrypted }) =>
      fetchNodeHandler((req, res) => {
        Object.assign(req.socket, { remoteAddress, encrypted });
        app(req, res);
      }, item),
    options,
  );
  app.post(
    '/api/batch',
    toNodeHandler((call) => batch(call, call.runtime.node.req.socket)),
  );
}

/** What both frameworks' routes do. `/api/held` is answered once the test calls `release`. */
function createState() {
  const state = { calls: [], passed: [], effects: [], cancelled: [] };
  const released = new Promise((resolve) => (state.release = resolve));

  state.answer = async ({ method, url, headers, bytes, ip, onGone }) => {
    const { pathname, searchParams } = new URL(url, 'http://localhost');
    const name = pathname.slice('/api/'.length);
    if (name === 'held') {
      onGone(() => state.cancelled.push(name));
      await released;
    }
    if (name === 'login') {
      await sleep(30);
      return { status: 200, headers: { 'set-cookie': 'session=secret; HttpOnly; Path=/' }, body: 'welcome' };
    }
    if (name === 'moved') return { status: 303, headers: { location: '/api/target' }, body: '' };
    if (name === 'bytes') return { status: 200, headers: { 'content-type': 'image/png' }, body: bytes };
    if (name === 'large')
      return { status: 200, headers: { 'content-type': 'text/plain' }, body: 'large'.repeat(600_000) };
    const status = Number(searchParams.get('status') ?? 200);
    if (status === 204) return { status, headers: { 'content-type': 'text/plain; charset=utf-8' }, body: null };
    if (method !== 'GET' && status < 400) state.effects.push(name);
    const { cookie, host, 'x-note': note, 'content-type': type } = headers;
    const text = Buffer.from(bytes).toString();
    const body = JSON.stringify({ method, name, query: `${searchParams}`, cookie, host, note, type, text, ip });
    return { status, headers: { 'content-type': 'application/json; charset=utf-8', 'x-name': name }, body };
  };
  return state;
}

function hono(state) {
  const app = new Hono();
  const batch = batchHandler(app.fetch);
  app.post('/api/batch', ({ req, env }) => batch(req.raw, env));
  app.use((context, next) => (state.passed.push(context.req.path), next()));
  app.all('/api/*', async ({ req, env }) => {
    const { body, ...init } = await state.answer({
      method: req.method,
      url: req.url,
      headers: req.header(),
      bytes: new Uint8Array(await req.arrayBuffer()),
      ip: env.incoming.socket.remoteAddress,
      onGone: (listener) => req.raw.signal.addEventListener('abort', listener),
    });
    return new Response(body, init);
  });
  // Its own Request and Response would replace the globals for every other test of the process.
  return getRequestListener(app.fetch, { overrideGlobalObjects: false });
}

function expressApp(state) {
  const app = express();
  mountOnExpress(app);
  app.use((req, _res, next) => (state.passed.push(req.path), next()));
  app.all('/api/*', express.raw({ type: () => true }), async (req, res) => {
    const { status, headers, body } = await state.answer({
      method: req.method,
      url: req.url,
      headers: req.headers,
      bytes: Buffer.isBuffer(req.body) ? req.body : Buffer.alloc(0),
      ip: req.ip,
      onGone: (listener) => res.on('close', () => res.writableEnded || listener()),
    });
    res.status(status).set(headers).end(body);
  });
  return app;
}

const start = (framework) => () => {
  const state = createState();
  const app = framework(state);
  state.listener = (request, response) => {
    state.calls.push(`${request.method} ${request.url}`);
    return app(request, response);
  };
  return state;
};

export const frameworks = { Hono: start(hono), Express: start(expressApp) };
