// Throttlers with storage, and a model of a server, on a fake clock.
import { createThrottler, indexedDbStorage } from 'sluice-fetch';
import { afterEach, beforeEach, vi } from 'vitest';
import { readDatabase, startBrowser, writeDatabase } from './platform.js';

export const API = 'https://api.example.com';
export const PROBE = `${API}/health`;
/** A rule for a server that honours no keys. */
export const NO_KEYS = { idempotencyKey: false, probe: PROBE };
export const NOW = Date.UTC(2027, 0, 1);
export const MINUTE = 60_000;
export const DAY = 86_400_000;
const LATENCY = 20;

export const advance = (time = 500) => vi.advanceTimersByTimeAsync(time);
export const sleep = (time) => new Promise((resolve) => setTimeout(resolve, time));
export const never = () => new Promise(() => {});
export const range = (length) => Array.from({ length }, (_, index) => index);

/** Runs the clock until the promise settles. */
export async function finish(promise, limit = 300_000) {
  let isSettled = false;
  void Promise.allSettled([promise]).then(() => (isSettled = true));
  for (const until = Date.now() + limit; !isSettled; await advance(5)) {
    if (Date.now() > until) throw new Error(`It has not settled after ${limit} ms.`);
  }
  return promise;
}

/** What a promise came to: a reply's status, or an error's name. */
export const fateOf = (promise) =>
  promise.then(
    (response) => response?.status,
    (error) => error.name,
  );

/** Moves the wall clock on as sleep does, and lets the chores that are due run. */
export async function skip(time) {
  vi.setSystemTime(Date.now() + time);
  await advance(2000);
}

export const signInPage = () =>
  new Response('\n<!DOCTYPE html>\n<title>Sign in</title>', {
    headers: { 'content-type': 'text/html; charset=utf-8' },
  });

const isPage = (response) => /html/.test(response.headers.get('content-type'));

/**
 * `respond(call)` gives a status, a `Response` or nothing for 200, and may be async. Each key has one effect. While
 * `gateway` is a status, that is the answer to everything, probes included.
 */
function createServer() {
  const keys = new Set();
  const self = {
    isDown: false,
    gateway: undefined,
    respond: () => {},
    health: () => new Response('ok'),
    probes: [],
    calls: [],
    effects: [],
    get bodies() {
      return self.calls.map(({ body }) => body);
    },
    get applied() {
      return self.effects.map(({ body }) => body);
    },
    fetch: (input, init) =>
      new Promise((resolve, reject) => {
        init?.signal?.addEventListener('abort', () => reject(init.signal.reason));
        self.answer(new Request(input, { ...init, signal: null })).then(resolve, reject);
      }),
    async answer(request) {
      const { method, url } = request;
      const body = await request.text();
      await sleep(LATENCY / 2);
      if (self.isDown) throw new TypeError('Failed to fetch');
      if (url === PROBE) {
        self.probes.push(request);
        return self.gateway ? new Response(null, { status: self.gateway }) : self.health();
      }
      const headers = Object.fromEntries(request.headers);
      const call = { method, path: url.slice(API.length), body, headers, key: headers['idempotency-key'] };
      self.calls.push(call);
      const reply = self.gateway ?? (await self.respond(call)) ?? 200;
      const response = reply instanceof Response ? reply : Response.json({ echo: body }, { status: reply });
      const hasRun = response.ok && !isPage(response);
      if (hasRun && method !== 'GET' && !keys.has(call.key)) self.effects.push(call);
      if (hasRun && call.key) keys.add(call.key);
      await sleep(LATENCY / 2);
      return response;
    },
  };
  return self;
}

export let server;
export const session = { user: 'ann' };
let generation = 0;

export function useWorld() {
  beforeEach(() => {
    vi.useFakeTimers({ now: NOW, toFake: ['Date', 'setTimeout', 'clearTimeout', 'setImmediate'], loopLimit: 1e6 });
    startBrowser();
    server = createServer();
    session.user = 'ann';
    generation++;
  });
  afterEach(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
    vi.unstubAllGlobals();
  });
}

/**
 * A throttler that stores every write under a key, unless `rule` says otherwise. It also has `send` and `queue`,
 * which are `fetch` and `enqueue` for `'PUT /path'`, `errors` from its events, and `freeze()` and `thaw()`.
 */
export function openTab(rule, options) {
  const born = generation;
  const document = new EventTarget();
  vi.stubGlobal('document', document);
  const throttler = createThrottler({
    storage: indexedDbStorage({ name: 'app' }),
    user: () => session.user,
    rules: { [API]: { persist: true, idempotencyKey: true, ...rule } },
    fetch: (input, init) => (born === generation ? server.fetch(input, init) : never()),
    ...options,
  });
  const errors = [];
  throttler.on('error', ({ error }) => errors.push(error));
  const by = (call) => (target, body, throttle, init) => {
    const [method, path] = target.split(' ');
    return call(API + path, { method, body, throttle, ...init });
  };
  return {
    ...throttler,
    errors,
    send: by(throttler.fetch),
    queue: by(throttler.enqueue),
    freeze: () => document.dispatchEvent(new Event('freeze')),
    thaw: () => document.dispatchEvent(new Event('resume')),
  };
}

/** Kills every tab at once. The disk stays, after `tamper` has had its way with it. */
export async function crash(tamper = () => {}, browser) {
  generation++;
  const database = await finish(readDatabase());
  tamper(database);
  startBrowser(browser);
  await finish(writeDatabase(database));
}

/** Leaves writes on the disk, unsent, as a page that has died. Each is the arguments of `queue`. */
export async function leaveBehind(writes, { rule, tamper } = {}) {
  const tab = openTab(rule);
  tab.pause();
  await finish(Promise.all(writes.map((write) => tab.queue(...write).persisted)));
  await crash(tamper);
}

export const bodiesOf = async (listing) =>
  finish(listing.then((all) => Promise.all(all.map((one) => one.request.text()))));

export const reasonsOf = async (tab) => (await finish(tab.failed())).map(({ reason }) => reason);

/** Calls `retry()` on the first of `failed()`. */
export const retryFirst = async (tab, changes) => finish((await finish(tab.failed()))[0].retry(changes));
