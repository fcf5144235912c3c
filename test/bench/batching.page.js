import { create, keyResolver, windowedFiniteBatchScheduler } from '@yornaath/batshit';
import DataLoader from 'dataloader';
import pThrottle from 'p-throttle';
import { createThrottler, idsBatch, odataBatch } from 'sluice-fetch';
import { waitsOf } from '../support/arrivals.js';

const MAX_SIZE = 100;

/** The peers have no limiter, so their bulk calls go through ours, with batching off. */
function bulkReader(origin, limit) {
  const { fetch } = createThrottler({ rules: { [origin]: { limit } } });
  return async (ids) => (await fetch(`${origin}/items?ids=${ids.join()}`)).json();
}

const batshit = (windowMs) => (origin, limit) =>
  create({
    fetcher: bulkReader(origin, limit),
    resolver: keyResolver('id'),
    scheduler: windowedFiniteBatchScheduler({ windowMs, maxBatchSize: MAX_SIZE }),
  }).fetch;

const contenders = {
  'sluice-fetch'(origin, limit) {
    const batch = idsBatch({ endpoint: `${origin}/items` });
    const { fetch } = createThrottler({ rules: { [origin]: { limit, batch } } });
    return async (id) => (await fetch(`${origin}/items/${id}`)).json();
  },
  'batshit 10 ms': batshit(10),
  'batshit 100 ms': batshit(100),
  'batshit 120 ms': batshit(120),
  'batshit 250 ms': batshit(250),
  DataLoader(origin, limit) {
    const loader = new DataLoader(bulkReader(origin, limit), { maxBatchSize: MAX_SIZE });
    return (id) => loader.load(id);
  },
};

const ODATA_SIZE = 50;

/** batshit with a hand-made `$batch`. `limiting` gives it a `fetch` that keeps the limit. */
const batshitByOData = (limiting) => (origin, limit) => {
  const send = limiting(origin, limit);
  async function fetcher(ids) {
    const requests = ids.map((id) => ({ id: `${id}`, method: 'GET', url: `items/${id}` }));
    const init = {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ requests }),
    };
    const response = await send(`${origin}/$batch`, init);
    return response.status === 429 ? fetcher(ids) : (await response.json()).responses.map(({ body }) => body);
  }
  const scheduler = windowedFiniteBatchScheduler({ windowMs: 10, maxBatchSize: ODATA_SIZE });
  return create({ fetcher, resolver: keyResolver('id'), scheduler }).fetch;
};

const byOData = {
  'sluice-fetch by OData'(origin, limit) {
    const batch = odataBatch({ endpoint: `${origin}/$batch`, maxSize: ODATA_SIZE });
    const { fetch } = createThrottler({ rules: { [origin]: { limit, batch } } });
    return async (id) => (await fetch(`${origin}/items/${id}`)).json();
  },
  'batshit, our limiter': batshitByOData((origin, limit) => createThrottler({ rules: { [origin]: { limit } } }).fetch),
  'batshit, p-throttle': batshitByOData((_origin, { requests, per }) =>
    pThrottle({ limit: requests, interval: per, strict: true })((...args) => fetch(...args)),
  ),
};

export const odataNames = Object.keys(byOData);
export const names = Object.keys(contenders);

/** What a read costs with no library at all. It keeps no limit, so only an idle load suits it. */
const plainFetch = (origin) => async (id) => (await fetch(`${origin}/items/${id}`)).json();

/** Reads a different record at each time, and gives how long each caller waited for it. */
export async function measure(name, origin, limit, times) {
  const read = { ...contenders, ...byOData, 'plain fetch': plainFetch }[name](origin, limit);
  // Opens the connection, and lets the slot that this takes expire.
  await read(-1);
  await new Promise((resolve) => setTimeout(resolve, 1.5 * limit.per));
  const check = async (id) => {
    if ((await read(id)).id !== id) throw new Error(`${name} gave the wrong record for ${id}`);
  };
  return waitsOf(times, check, () => performance.now());
}
