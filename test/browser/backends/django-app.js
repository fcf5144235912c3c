// The app of docs/cookies-and-no-keys.md, in a tab, with Django on another origin behind a network that can lose things.
import { once } from 'node:events';
import { request as forward } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { inject } from 'vitest';
import { startDjango } from '../../support/django.js';
import { serve } from '../../support/serve.js';
import { openSite } from '../../support/site.js';
import { examplesOf, runExamples } from './guide.js';

/** Marks each call of the platform's fetch, so that the browser's own resending can be told from ours. */
function markAttempts() {
  const { fetch } = window;
  window.fetch = (input, init) => {
    const request = new Request(input, init);
    request.headers.set('x-attempt', crypto.randomUUID());
    return fetch(request);
  };
}

/** `lose(call)` may give `'request'` or `'reply'`. `calls` has what reached Django, but for preflights. */
function createNetwork() {
  const network = { target: undefined, calls: [], lose: () => undefined };
  async function relay(request, response) {
    const { method, url, headers, socket } = request;
    const body = await buffer(request);
    const call = { method, url, attempt: headers['x-attempt'] };
    call.lost = network.lose(call);
    if (call.lost === 'request') return socket.destroy();
    const [reply] = await once(forward(network.target + url, { method, headers }).end(body), 'response');
    const content = await buffer(reply);
    if (method !== 'OPTIONS') network.calls.push({ ...call, status: reply.statusCode });
    if (call.lost) return socket.destroy();
    // On a reused connection the browser would hide most losses by sending again.
    response.writeHead(reply.statusCode, { ...reply.headers, connection: 'close' }).end(content);
  }
  // A reload can cut a request short, and Django may close before the page does.
  network.listener = (request, response) => relay(request, response).catch(() => response.destroy());
  return network;
}

/** `atEnd` is given each thing that has to be closed. */
export async function openDjangoApp(puppeteer, atEnd) {
  const closing = (resource) => (atEnd(() => resource.close()), resource);
  const network = createNetwork();
  const { origin } = closing(await serve(network.listener));
  const workers = await examplesOf('cookies-and-no-keys.md', ['Set up', 'Import', 'Upload'], origin, atEnd);
  const site = closing(await openSite(puppeteer, inject('library'), { workers }));
  const [django, tab] = await Promise.all([startDjango(site.origin).then(closing), site.openTab()]);
  network.target = django.origin;

  async function start() {
    await tab.evaluate(markAttempts);
    await runExamples(tab, workers);
  }
  const signIn = () =>
    tab.evaluate(async () => {
      await http.post('/login/', { username: 'ann', password: 'correct horse' });
      throttler.retryNow();
    });

  await tab.evaluate(() => localStorage.setItem('user', 'ann'));
  await start();
  await signIn();
  return {
    tab,
    network,
    signIn,
    reload: () => tab.reload().then(start),
    rows: async () => (await fetch(`${django.origin}/test/rows`)).json(),
    expireSessions: () => fetch(`${django.origin}/test/expire-sessions`),
    stored: () => tab.evaluate(() => throttler.status().stored),
    failures: () => tab.evaluate(async () => (await throttler.failed()).map(({ reason }) => reason)),
  };
}
