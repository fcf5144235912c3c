import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { corsHeaders, isPreflight, preflightHeaders } from '../support/api/cors.js';
import { answerBatch } from '../support/api/odata.js';
import { completeReply, createService } from '../support/api/service.js';
import { slidingWindow } from '../support/api/window.js';
import { serve } from '../support/serve.js';
import { between, idsIn, pick } from './writes.js';

const MAX_BATCH_SIZE = 100;

/** What can stand between the tabs and the API for a while. */
const troubles = {
  outages: () => ({ isDown: true }),
  gatewayOutages: (random) => ({ status: pick(random, [502, 503, 504, 511, 521]), hasCors: random() < 0.5 }),
  signInWalls: (random) =>
    pick(random, [
      { status: 401 },
      { status: 200, headers: { 'content-type': 'text/html' }, body: '<!doctype html>Sign in' },
    ]),
};

/** An API that honours idempotency keys, and fails in every way that a client has to survive. */
export async function startFaultyApi(random, limit) {
  const service = createService(respond);
  const takeSlot = limit ? slidingWindow(limit) : () => 0;
  const counts = {
    calls: 0,
    batches: 0,
    errors: 0,
    lostReplies: 0,
    browserRepeats: 0,
    overLimit: 0,
    probes: 0,
    found: 0,
    notFound: 0,
  };
  /** Every request that has come, in a bulk call or by itself. */
  const log = [];
  const lastSentAt = new Map();
  const repliesByCall = new Map();
  let trouble;

  const happens = (chance) => random() < chance;

  function respond(request) {
    const [, lookedUp] = /^\/arrivals\/(\d+)$/.exec(request.path) ?? [];
    if (request.path === '/health') counts.probes++;
    if (!lookedUp) return { json: { id: idsIn(request)[0] } };
    const hasArrived = service.effects.some((effect) => idsIn(effect)[0] === Number(lookedUp));
    counts[hasArrived ? 'found' : 'notFound']++;
    return { json: { hasArrived } };
  }

  const note = ({ method, path, headers, body }) => log.push({ method, path, id: idsIn({ headers, body })[0] });

  function fail() {
    counts.errors++;
    return completeReply({ status: pick(random, [500, 502, 504]) });
  }

  async function answerRequest(request) {
    if (happens(0.02)) return fail();
    const reply = await service.run(request);
    // A gateway can fail after the write behind it has taken effect.
    return happens(0.01) ? fail() : completeReply(reply);
  }

  function answerItem(item) {
    note(item);
    return answerRequest(item);
  }

  async function answerCall(call) {
    counts.calls++;
    if (takeSlot(performance.now()) > 0) {
      counts.overLimit++;
      return completeReply({ status: 429, headers: { 'retry-after': '1' } });
    }
    // Calls that are sent side by side run in any order.
    await sleep(between(random, 0, 10));
    if (call.path !== '/$batch') return answerRequest(call);
    counts.batches++;
    return happens(0.02) ? fail() : completeReply(await answerBatch(call, MAX_BATCH_SIZE, answerItem));
  }

  /** A browser sends a call again by itself when a reused connection is reset, which no script can prevent. */
  function answerOnce(call) {
    const number = call.headers['x-call'];
    if (repliesByCall.has(number)) counts.browserRepeats++;
    else repliesByCall.set(number, answerCall(call));
    return repliesByCall.get(number);
  }

  function turnAway(incoming, outgoing) {
    if (!trouble?.status) return undefined;
    const { status, hasCors = true, headers, body } = trouble;
    return outgoing.writeHead(status, { ...(hasCors && corsHeaders(incoming, [])), ...headers }).end(body);
  }

  const server = await serve(async (incoming, outgoing) => {
    const { method, url: path, headers } = incoming;
    if (trouble?.isDown) return incoming.socket.destroy();
    if (isPreflight(incoming)) return outgoing.writeHead(204, preflightHeaders(incoming)).end();
    if (method === 'HEAD' && path === '/old-probe')
      return turnAway(incoming, outgoing) ?? outgoing.writeHead(204, corsHeaders(incoming, [])).end();
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;
    note({ method, path, headers, body });
    for (const id of idsIn({ headers, body }))
      lastSentAt.set(id, Math.max(lastSentAt.get(id) ?? 0, headers['x-sent-at']));
    // The browser's own repeat of a call that has run must not say that it has not.
    if (!repliesByCall.has(headers['x-call']) && turnAway(incoming, outgoing)) return;
    const reply = await answerOnce({ method, path, headers, body });
    await sleep(between(random, 0, 10));
    if (!happens(0.01)) {
      const cors = corsHeaders(incoming, ['retry-after']);
      return outgoing.writeHead(reply.status, { ...cors, ...reply.headers }).end(reply.body);
    }
    counts.lostReplies++;
    server.dropConnections();
  });

  return {
    origin: server.origin,
    close: server.close,
    effects: service.effects,
    counts,
    log,
    lastSentAt,
    async suffer(kind, duration) {
      counts[kind] = (counts[kind] ?? 0) + 1;
      trouble = troubles[kind](random);
      if (trouble.isDown) server.dropConnections();
      await sleep(duration);
      trouble = undefined;
    },
  };
}
