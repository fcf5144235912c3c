import { aFunction, check } from '../utils/check.js';
import { watchClient } from './client.js';
import { itemsOf } from './items.js';
import { readOptions, type BatchHandlerOptions } from './options.js';
import { readCall } from './read-call.js';
import { createReply } from './reply.js';
import { runItems } from './run-items.js';

/**
 * Makes the bulk endpoint for `restBatch`. Each item goes through `handle` as a request of its own, with any further
 * arguments of the call, and its reply is streamed back as soon as it is done.
 *
 * @example
 * const batch = batchHandler(app.fetch);
 * app.post('/api/batch', (c) => batch(c.req.raw, c.env));
 */
export function batchHandler<Rest extends unknown[]>(
  handle: (item: Request, ...rest: Rest) => Response | Promise<Response>,
  options: BatchHandlerOptions = {},
): (call: Request, ...rest: Rest) => Promise<Response> {
  check(handle, aFunction, 'batchHandler', 'handle');
  const settings = readOptions(options);

  return async (call, ...rest) => {
    const frames = await readCall(call, settings);
    if (frames instanceof Response) return frames;
    const client = watchClient(call);
    const reply = createReply(call, client, settings.onError);
    const items = itemsOf(call, frames, settings, client);
    await runItems(items, (request) => handle(request, ...rest), reply, client, settings);
    return reply.start();
  };
}
