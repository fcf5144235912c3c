import { obtain } from '../utils/maps.js';
import type { Client } from './client.js';
import type { Item } from './items.js';
import type { Settings } from './options.js';
import type { Reply } from './reply.js';

type Handle = (request: Request) => Response | Promise<Response>;

/** A proxy gives up on a reply that does not start, so the items that would hold it up after this long come again. */
const LAST_START = 5000;

/** An item that has no chain is one by itself. */
function chainsOf(items: Item[]): Item[][] {
  const chains = new Map<number | Item, Item[]>();
  for (const item of items) obtain(chains, item.chain ?? item, () => []).push(item);
  return [...chains.values()];
}

/**
 * Runs the chains side by side, and the items of each in order. It resolves when the reply should start: once one item
 * is done, and all that set cookies. The rest go on running.
 */
export function runItems(
  items: Item[],
  handle: Handle,
  reply: Reply,
  client: Client,
  settings: Settings,
): Promise<void> {
  const { concurrency, onError } = settings;
  const chains = chainsOf(items);
  const waiting = chains.values();
  const awaited = new Set<Item>(items.filter((item) => 'request' in item && item.setsCookies));
  const lastStartAt = Date.now() + LAST_START;
  const isTooLate = (item: Item): boolean => awaited.has(item) && Date.now() > lastStartAt;

  async function responseTo(request: Request): Promise<Response> {
    try {
      const response = await handle(request);
      if (!(response?.status >= 200)) throw new TypeError('sluice-fetch: batchHandler: handle must give a Response');
      return response;
    } catch (error) {
      if (!request.signal.aborted) onError(error);
      return new Response(null, { status: 500 });
    }
  }

  /** Says whether the item's chain may go on. */
  async function run(item: Item): Promise<boolean> {
    if ('request' in item) return reply.answer(item.index, item.request, await responseTo(item.request));
    reply.tell({ item: item.index, kind: 'alone', reason: item.refusal });
    return false;
  }

  return new Promise((start, fail) => {
    async function work(): Promise<void> {
      for (const chain of waiting) {
        let mayGoOn = true;
        for (const item of chain) {
          // Nobody can read a reply that waits for cookies, so once that is large the rest come in another call.
          if (awaited.size === 0) await reply.backpressure();
          else if (reply.backpressure()) mayGoOn = false;
          mayGoOn &&= !client.hasLeft() && !isTooLate(item);
          if (mayGoOn) mayGoOn = await run(item);
          else reply.tell({ item: item.index, kind: 'skipped' });
          awaited.delete(item);
          if (awaited.size === 0) start();
        }
      }
    }

    const workers = Array.from({ length: Math.min(concurrency, chains.length) }, work);
    void Promise.all(workers).catch(fail).finally(reply.end);
  });
}
