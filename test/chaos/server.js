import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { corsHeaders, isPreflight, preflightHeaders } from '../support/api/cors.js';
import { answerBatch } from '../support/api/odata.js';
import { completeReply, createService } from '../support/api/service.js';
import { slidingWindow } from '../support/api/window.js';
import { serve } from '../support/serve.js';
import { between, pick } from './writes.js';

const MAX_BATCH_SIZE = 100;

/** An API that honours idempotency keys, and fails in every way that a client has to survive. */
export async function startFaultyApi(random, limit) {
  const service = createService(({ body }) => ({ json: { id: JSON.parse(body).id } }));
  const takeSlot = limit ? slidingWindow(limit) : () => 0;
  const counts = { calls: 0, batches: 0, errors: 0, lostReplies: 0, outages: 0, browserRepeats: 0, overLimit: 0 };
  const repliesByCall = new Map();
  let isDown = false;

  const happens = (chance) => random() < chance;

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
    return happens(0.02) ? fail() : completeReply(await answerBatch(call, MAX_BATCH_SIZE, answerRequest));
  }

  /** A browser sends a call again by itself when a reused connection is reset, which no script can prevent. */
  function answerOnce(call) {
    const number = call.headers['x-call'];
    if (repliesByCall.has(number)) counts.browserRepeats++;
    else repliesByCall.set(number, answerCall(call));
    return repliesByCall.get(number);
  }

  const server = await serve(async (incoming, outgoing) => {
    const { method, url: path, headers } = incoming;
    if (isDown) return incoming.socket.destroy();
    if (isPreflight(incoming)) return outgoing.writeHead(204, preflightHeaders(incoming)).end();
    if (method === 'HEAD') return outgoing.writeHead(204, corsHeaders(incoming, [])).end();
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;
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
    async dropNetwork(duration) {
      counts.outages++;
      isDown = true;
      server.dropConnections();
      await sleep(duration);
      isDown = false;
    },
  };
}
