import { createThrottler, indexedDbStorage } from 'sluice-fetch';
import * as calls from './differential-calls.js';

const groups = { ...calls };
const nextTask = () => new Promise((resolve) => setTimeout(resolve));

export const storing = (rule) =>
  createThrottler({
    storage: indexedDbStorage({ name: 'differential' }),
    user: () => null,
    rules: { '*': { persist: () => true, probe: 'data:,', concurrency: 6, ...rule } },
  });

/** Firefox reports each blocked request as an error of the page, so only these tell of a fault. */
export const unhandled = [];
addEventListener('unhandledrejection', ({ reason }) => unhandled.push(String(reason)));

function afterWaiting(input, init) {
  const { pause, resume, enqueue } = createThrottler();
  pause();
  setTimeout(resume, 50);
  return enqueue(input, init).result;
}

/** Each gives the function to call. A throttler for each call keeps one refusal from pausing all the others. */
const ways = {
  platform: () => fetch,
  'at once': () => createThrottler().fetch,
  waited: () => afterWaiting,
  prepared: () => createThrottler({ rules: { '*': { prepare: ({ url }) => ({ url }) } } }).fetch,
  'prepared as a Request': () => createThrottler({ rules: { '*': { prepare: (request) => request } } }).fetch,
  retried: () => createThrottler().fetch,
  stored: () => (window.throttler ??= storing()).fetch,
};

async function describeResponse(response) {
  const { status, statusText, type, redirected, url, bodyUsed } = response;
  const headers = [...response.headers].filter(([name]) => name !== 'date');
  return { status, statusText, type, redirected, url, bodyUsed, headers, body: await response.text() };
}

/** A message names the function that did the checking, and in Firefox the argument. Nothing else may differ. */
const describeError = (error) => ({
  error: error?.constructor.name,
  name: error?.name,
  message: String(error?.message ?? error)
    .replace(/^(Failed to (execute|construct|read) '?[^:]*: )+|^(Window\.fetch|\w+ constructor): /, '')
    .replace(/^.+(?= could not be converted)|(?<=^can't convert ).+(?= to string)/, 'it'),
});

function start(group, run, farOrigin, fetchFor) {
  // So that a failure names the call that hangs.
  const patience = new Promise((resolve) => setTimeout(resolve, 30_000, 'It never settled'));
  return Object.entries(groups[group]).map(([name, call], index) => {
    const path = `/echo/${run}/${index}`;
    const notes = [];
    const context = { url: location.origin + path, far: farOrigin + path, note: (note) => notes.push(note) };
    const outcome = call(fetchFor(), context).then(describeResponse).catch(describeError);
    return Promise.race([outcome, patience]).then((result) => ({ name, result, notes }));
  });
}

export const callAll = (group, way, run, farOrigin) => Promise.all(start(group, run, farOrigin, ways[way]));

/** Leaves every call on disk and unsent, and gives their names. */
export async function storeAll(group, run, farOrigin) {
  const throttler = storing();
  throttler.pause();
  start(group, run, farOrigin, () => throttler.fetch);
  await nextTask();
  await Promise.all(throttler.tickets().map(({ persisted }) => persisted));
  return Object.keys(groups[group]);
}

/** Reads the first chunk of a reply that never ends, aborts, and tells how the next read went. */
export async function abortWhileReading(way, url, asRequest) {
  const controller = new AbortController();
  const init = { method: 'POST', body: new Blob(['ask']), signal: controller.signal };
  const response = await ways[way]()(...(asRequest ? [new Request(url, init)] : [url, init]));
  const reader = response.body.getReader();
  const first = new TextDecoder().decode((await reader.read()).value);
  controller.abort(new RangeError('Enough'));
  return { first, next: await reader.read().catch(describeError) };
}

/** Aborts a request once `window.abort` is called, and tells whether it rejected with the very reason. */
export function abortLater(way, url, asRequest) {
  const controller = new AbortController();
  const reason = { why: 'Enough' };
  const init = { signal: controller.signal };
  const outcome = ways[way]()(...(asRequest ? [new Request(url, init)] : [url, init])).catch((error) => error);
  window.abort = async () => (controller.abort(reason), (await outcome) === reason);
}
