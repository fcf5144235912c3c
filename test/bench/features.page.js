// A load for each feature, through the calls that an app makes. Only uploads reach a real server.
import {
  createThrottler,
  indexedDbStorage,
  ReplacedError,
  restBatch,
  streams,
  tempIds,
  uploadProgress,
} from 'sluice-fetch';
import { batchHandler } from 'sluice-fetch/server';
import { all, api, check, json, nextTask, range, setUp, setUpStored } from './features.rig.js';
import { views } from './features.views.js';

async function dedupe(count, distinct) {
  const { throttler, sent } = setUp({ dedupe: true, concurrency: 6 });
  const read = (id) => throttler.fetch(`${api}/users/${id % distinct}`, { signal: new AbortController().signal });
  await all(count, async (id) => (await read(id)).json());
  check('calls', sent.length, distinct);
  return throttler;
}

async function replace(count, keys) {
  const { throttler, sent } = setUp({ concurrency: 6 });
  const search = (id) => throttler.fetch(`${api}/search?q=${id}`, { throttle: { replace: `${id % keys}`, delay: 1 } });
  const results = await Promise.allSettled(range(count, search));
  check('replaced', results.filter(({ reason }) => reason instanceof ReplacedError).length, count - keys);
  check('calls', sent.length, keys);
  return throttler;
}

async function stream(count, shared) {
  const chunks = () => new Response(new Blob(range(8, () => 'data: token\n\n')).stream());
  const { throttler } = setUp({ concurrency: { max: 4, until: 'body', shared } }, { use: [streams], answer: chunks });
  const texts = await all(count, async (id) => (await throttler.fetch(`${api}/chat/${id}`)).text());
  check('characters', texts.join('').length, count * 8 * 13);
  return throttler;
}

async function writeInOrder(count, pathOf, throttle) {
  const { throttler, sent } = setUp({ concurrency: 6 });
  await all(count, (id) => throttler.fetch(api + pathOf(id), json('PATCH', { id }, throttle)));
  check('calls', sent.length, count);
  return throttler;
}

async function useTempIds(count, creates) {
  const { throttler, sent } = setUpStored([tempIds], (_input, _init, id) => Response.json({ id }));
  const ids = range(creates, () => throttler.tempId());
  const create = (id) => throttler.fetch(`${api}/lists`, json('POST', {}, { creates: id, sequence: false }));
  const edit = (row) => {
    const list = ids[row % creates];
    return throttler.fetch(`${api}/lists/${list}/rows/${row}`, json('PUT', { list }));
  };
  await Promise.all([...ids.map(create), ...range(count - creates, edit)]);
  check('calls with real ids', sent.filter((url) => !url.includes('tmp-')).length, count);
  return throttler;
}

async function throughBatchHandler(count, initOf, pathOf) {
  const answerItem = async (item) => Response.json({ url: item.url });
  const handler = batchHandler(answerItem);
  function answer(input, init) {
    const request = new Request(input, init);
    return request.url.endsWith('/batch') ? handler(request) : answerItem(request);
  }
  const { throttler, sent } = setUp({ batch: restBatch({ endpoint: `${api}/batch` }) }, { answer });
  const send = async (id) => (await (await throttler.fetch(api + pathOf(id), initOf(id))).json()).url;
  const urls = await all(count, send);
  check('right replies', urls.filter((url, id) => url === api + pathOf(id)).length, count);
  check('to be batched', sent.length < count / 10, true);
  return throttler;
}

/** Reads of healthy routes, after so many others have been refused or have spent a quota. */
async function besideTroubledRoutes(count, troubleOf) {
  let answered = 0;
  function answer(url) {
    answered++;
    return url.includes('/troubled') ? new Response(null, troubleOf(url)) : Response.json({});
  }
  const { throttler } = setUp({ concurrency: 6 }, { answer });
  const leaving = new AbortController();
  for (let id = 0; id < count; id++) {
    throttler.fetch(`${api}/part${id}/troubled`, { signal: leaving.signal }).catch(() => {});
    // Refusals in a row would rightly hold untried routes for a moment, so each is heard before the next success.
    while (answered <= 2 * id) await nextTask();
    await nextTask();
    await throttler.fetch(`${api}/part${id}/healthy`);
  }
  leaving.abort();
  return throttler;
}

async function acceptEarly(count) {
  const { promise: reply, resolve: answer } = Promise.withResolvers();
  const { throttler } = setUpStored([], () => reply.then(() => Response.json({})), { acceptAfter: 1 });
  const replies = await all(count, (id) => throttler.fetch(`${api}/notes/${id}`, json('PUT', { id })));
  check('early answers', replies.filter(({ status }) => status === 202).length, count);
  answer();
  await throttler.idle();
  return throttler;
}

/** Two reads for each of many budgets, which all share one cap. */
async function spread(count, urlOf, rules, options) {
  const { throttler, sent } = setUp({}, { rules, ...options });
  await all(count, (id) => throttler.fetch(urlOf(id >> 1)));
  check('calls', sent.length, count);
  return throttler;
}

const limit = { requests: 100, per: 1000 };
const channel = (id) => `${api}/channels/${id}`;
const partitioned = { [api]: { concurrency: 6 }, [`${api}/channels`]: { limit, partition: ({ url }) => url } };

/** The usual size of each load, and the load. Each gives back its throttler, to be closed. */
const loads = {
  'dedupe: all callers of one read': [100, (count) => dedupe(count, 1)],
  'dedupe: five callers of each read': [100, (count) => dedupe(count, count / 5)],
  'replace with delay: one key': [1000, (count) => replace(count, 1)],
  'replace with delay: five calls a key': [1000, (count) => replace(count, count / 5)],
  'streams: four at a time': [50, (count) => stream(count, false)],
  'streams: four in all tabs': [50, (count) => stream(count, true)],
  'ordered writes: one URL': [500, (count) => writeInOrder(count, () => '/notes/1')],
  'ordered writes: one sequence': [500, (count) => writeInOrder(count, (id) => `/notes/${id}`, { sequence: 'all' })],
  'ordered writes: a list and its rows': [
    500,
    (count) => writeInOrder(count, (id) => (id % 10 ? `/notes/${id}` : '/notes')),
  ],
  'tempIds: all writes need one create': [100, (count) => useTempIds(count, 1)],
  'tempIds: a create for each write': [100, (count) => useTempIds(count, count / 2)],
  'acceptAfter: all answered early': [100, acceptEarly],
  'many origins': [200, (count) => spread(count, (id) => `https://shop${id}.example.com/`, { '*': { limit } })],
  'many partitions': [200, (count) => spread(count, channel, partitioned)],
  'many partitions, shared by tabs': [
    100,
    (count) => spread(count, channel, partitioned, { storage: indexedDbStorage({ name: crypto.randomUUID() }) }),
  ],
  'uploadProgress: files of 200 KB': [
    10,
    async (count) => {
      const throttler = createThrottler({
        use: [uploadProgress],
        rules: { '/files': { concurrency: 3, progress: true } },
      });
      const body = new Blob([new Uint8Array(200_000)]);
      const tickets = range(count, (id) => throttler.enqueue(`/files/${id}`, { method: 'PUT', body }));
      const heard = new Set();
      throttler.subscribe(() => tickets.forEach((ticket) => ticket.progress && heard.add(ticket)));
      await Promise.all(tickets.map(({ result }) => result));
      check('uploads with progress', heard.size, count);
      return throttler;
    },
  ],
  'batchHandler: reads': [
    200,
    (count) =>
      throughBatchHandler(
        count,
        () => ({}),
        (id) => `/notes/${id}`,
      ),
  ],
  'batchHandler: writes to five URLs': [
    200,
    (count) =>
      throughBatchHandler(
        count,
        (id) => json('PATCH', { id }),
        (id) => `/notes/${id % 5}`,
      ),
  ],
  'scopes: refused routes': [
    20,
    (count) => besideTroubledRoutes(count, () => ({ status: 429, headers: { 'retry-after': '60' } })),
  ],
  'scopes: routes with a quota each': [
    20,
    (count) =>
      besideTroubledRoutes(count, (url) => ({
        headers: {
          'x-ratelimit-bucket': url,
          'x-ratelimit-limit': '50',
          'x-ratelimit-remaining': '49',
          'x-ratelimit-reset': '60',
        },
      })),
  ],
  ...views,
};

export const usualSizes = () => Object.entries(loads).map(([name, [size]]) => [name, size]);

let lastThrottler;

/** Milliseconds from making a throttler until the whole load is done, and the longest that a timer was kept waiting. */
export async function timeLoad(name, count) {
  const [, load] = loads[name];
  const start = performance.now();
  let beatAt = start;
  let blocked = 0;
  function beat() {
    blocked = Math.max(blocked, performance.now() - beatAt);
    beatAt = performance.now();
  }
  const heart = setInterval(beat, 4);
  lastThrottler = await load(count);
  beat();
  clearInterval(heart);
  return { elapsed: beatAt - start, blocked };
}

export async function closeLoad() {
  await lastThrottler.close();
  lastThrottler = undefined;
}
