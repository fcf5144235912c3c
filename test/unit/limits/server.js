// A model of a network and a server, for a fake clock. One seed gives one run.
import { seededRandom } from '../../support/random.js';
import { dialects, unlimited } from './limiters.js';

export const API = 'https://api.example.com';
export const START = Date.UTC(2027, 0, 1, 12, 0, 0, 300);

export const sleep = (time) => new Promise((resolve) => setTimeout(resolve, time));

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/**
 * `up`, `work` and `down` are the milliseconds to the server, in it and back: a number, `[min, max]`, or a function
 * of a random number. `handshake` delays what is sent before the connection is up. `refusal` is a status, or
 * `'error'` for a reply without CORS headers. `respond(call)` may give `{ status, headers }` or throw.
 */
export function createServer(options = {}) {
  const { limiter = unlimited, dialect = 'hidden', refusal = 429, respond, clockAhead = 0 } = options;
  const { up = 10, work = 0, down = 0, handshake = 0, seed = 1 } = options;
  const random = seededRandom(seed);
  const startedAt = Date.now();
  const calls = [];
  let connectedAt;

  function draw(span) {
    if (typeof span === 'function') return Math.round(span(random()));
    return Array.isArray(span) ? Math.round(span[0] + random() * (span[1] - span[0])) : span;
  }

  async function fetch(url, init = {}) {
    const { pathname, searchParams } = new URL(url);
    const call = { path: pathname, method: init.method ?? 'GET', init, sentAt: Date.now() - startedAt };
    calls.push(call);
    connectedAt ??= Date.now() + handshake;
    await sleep(Math.max(0, connectedAt - Date.now()) + draw(up));
    const now = Date.now() + clockAhead;
    const answer = limiter(now, Number(searchParams.get('cost') ?? 1));
    call.arrivedAt = Date.now() - startedAt;
    call.isRefused = !answer.isAccepted;
    const rest = (answer.isAccepted ? draw(work) : 0) + draw(down);
    if (rest) await sleep(rest);
    if (call.isRefused && refusal === 'error') throw new TypeError('Failed to fetch');
    const reply = { status: call.isRefused ? refusal : 200, headers: dialects[dialect](answer, now) };
    const { body = null, ...own } = (await respond?.(call)) ?? {};
    return new Response(body, { ...reply, ...own });
  }

  return {
    fetch,
    calls,
    sendTimes: () => calls.map(({ sentAt }) => sentAt),
    paths: () => calls.map(({ path }) => path),
  };
}

/** The least time in which a limit lets `count` requests start. */
export const idealTime = ({ requests, per, burst }, count) =>
  burst ? ((count - burst) * per) / requests : (Math.ceil(count / requests) - 1) * per;
