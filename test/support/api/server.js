import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../random.js';
import { serve } from '../serve.js';
import { corsHeaders, isPreflight, preflightHeaders } from './cors.js';
import { answerBatch } from './odata.js';
import { completeReply, createService, echo } from './service.js';
import { slidingWindow } from './window.js';

/** An API on its own origin that logs what reaches it. docs/contributing.md describes the options and the logs. */
export async function startApi(options = {}) {
  const { limit, jitter, seed = 1, delay = 0, respond = echo, http2 } = options;
  const { maxBatchSize = Infinity, exposeHeaders = true } = options;
  const random = seededRandom(seed);
  const takeSlot = limit ? slidingWindow(limit) : () => 0;
  const service = createService(respond);
  const log = { calls: [], requests: [], refused: [], preflights: [] };

  async function answerRequest(request) {
    log.requests.push(request);
    const reply = await service.answer(request, service.run);
    request.status = reply.status;
    return reply;
  }

  function answerCall(call) {
    log.calls.push(call);
    const wait = takeSlot(call.time);
    if (wait > 0) {
      log.refused.push(call);
      return completeReply({ status: 429, headers: { 'retry-after': String(Math.ceil(wait / 1000)) } });
    }
    return call.method === 'POST' && call.path.endsWith('/$batch')
      ? service.answer(call, () => answerBatch(call, maxBatchSize, answerRequest))
      : answerRequest(call);
  }

  const server = await serve(
    async (incoming, outgoing) => {
      const { method, url: path, headers } = incoming;
      if (isPreflight(incoming)) {
        log.preflights.push({ method, path, headers, time: performance.now() });
        outgoing.writeHead(204, preflightHeaders(incoming)).end();
        return;
      }
      const bytes = await buffer(incoming).catch(() => undefined);
      // The client went away in the middle of its upload.
      if (!bytes) return;
      if (jitter) await sleep(jitter[0] + random() * (jitter[1] - jitter[0]));

      const call = { method, path, headers, body: bytes.toString(), bytes, time: performance.now(), batched: false };
      const reply = await answerCall(call);
      if (delay) await sleep(typeof delay === 'function' ? delay(call) : delay);
      call.status = reply.drop ? 0 : reply.status;
      if (reply.drop) {
        // All of them, or the browser would try the request again on each idle one.
        server.dropConnections();
        return;
      }
      const exposed = exposeHeaders ? ['date', ...Object.keys(reply.headers)] : [];
      const cors = reply.cors === false ? {} : corsHeaders(incoming, exposed);
      outgoing.writeHead(reply.status, { 'cache-control': 'no-store', ...cors, ...reply.headers }).end(reply.body);
    },
    { http2 },
  );

  return { ...server, ...log, effects: service.effects, script: service.script };
}
