// @vitest-environment node
import { createThrottler } from 'sluice-fetch';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { fitAxis } from '../../../src/devtools/axis.js';
import { linesOf } from '../../../src/devtools/lines.js';
import { createMask } from '../../../src/devtools/mask.js';
import { operationOf } from '../../../src/devtools/operation.js';
import { createRecorder } from '../../../src/devtools/recorder.js';

const API = 'https://api.test';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function setUp({ rule = {}, reply = () => new Response('body'), user, options = {} } = {}) {
  const fetch = () => new Promise((resolve) => setTimeout(() => resolve(reply()), 20));
  const throttler = createThrottler({ rules: { [API]: rule }, fetch, user });
  const recorder = createRecorder(throttler, createMask(), options, () => {}, new AbortController().signal);
  setInterval(recorder.sample, 10);
  const paths = () => linesOf(recorder.rows, { text: '' }, new Set()).map(({ url }) => url.slice(API.length));
  return { throttler, recorder, paths, get: (path, init) => throttler.fetch(API + path, init) };
}

const phasesOf = (row) => row.spans.map(({ phase }) => phase);

test('a wait is split by its reasons', async () => {
  const { throttler, recorder, get } = setUp({ rule: { limit: { requests: 1, per: 1000 } } });
  get('/first');
  get('/second');
  await vi.advanceTimersByTimeAsync(400);
  throttler.pause();
  await vi.advanceTimersByTimeAsync(2000);
  throttler.resume();
  await vi.advanceTimersByTimeAsync(100);

  const [, second] = recorder.rows;
  expect(phasesOf(second)).toEqual(['limit', 'paused', 'running']);
  expect(second.spans[2].start - second.spans[0].start).toBeCloseTo(2400, -2);
  expect(second).toMatchObject({ phase: 'done', result: '200', ticket: undefined });
});

test('each attempt keeps its own result', async () => {
  const statuses = [500, 404];
  const { recorder, get } = setUp({ reply: () => new Response('', { status: statuses.shift() }) });
  get('/flaky');
  await vi.advanceTimersByTimeAsync(2000);

  const [row] = recorder.rows;
  expect(phasesOf(row)).toContain('backoff');
  expect(row.spans.flatMap(({ result }) => result ?? [])).toEqual(['500', '404']);
  expect(row).toMatchObject({ phase: 'failed', attempts: 2 });
});

test('requests are listed as they left, ahead of those that wait', async () => {
  const { paths, get } = setUp({ rule: { concurrency: 1 } });
  for (const path of ['/a', '/b', '/c']) get(path);
  await vi.advanceTimersByTimeAsync(5);
  get('/urgent', { priority: 'high' });
  await vi.advanceTimersByTimeAsync(20);
  expect(paths()).toEqual(['/a', '/urgent', '/b', '/c']);
});

test('only the latest finished requests are kept', async () => {
  const { paths, get } = setUp({ options: { history: 2 } });
  for (let id = 0; id < 20; id++) get(`/${id}`);
  await vi.advanceTimersByTimeAsync(1000);
  expect(paths()).toEqual(['/18', '/19']);
});

test('a request that is tried without end keeps a bounded timeline and its start', async () => {
  const rule = { retry: { attempts: 100, minDelay: 1, maxDelay: 1 } };
  const { recorder, get } = setUp({ rule, reply: () => new Response('', { status: 500 }) });
  const start = performance.now();
  get('/broken');
  await vi.advanceTimersByTimeAsync(10_000);

  const [row] = recorder.rows;
  expect(row.attempts).toBe(100);
  expect(row.spans).toHaveLength(40);
  expect(row.spans[0].start).toBeCloseTo(start, -1);
});

test("one user's rows go when another signs in, even with a request still in flight", async () => {
  let user = 'first';
  const { paths, get } = setUp({ user: () => user });
  get('/finished');
  await vi.advanceTimersByTimeAsync(100);
  get('/in-flight').catch(() => {});
  await vi.advanceTimersByTimeAsync(1);
  get('/just-called').catch(() => {});
  user = 'second';
  get('/theirs');
  await vi.advanceTimersByTimeAsync(100);
  expect(paths()).toEqual(['/theirs']);
});

test('a stopped recorder hears nothing', async () => {
  const throttler = createThrottler({ fetch: async () => new Response() });
  const closing = new AbortController();
  const recorder = createRecorder(throttler, createMask(), {}, () => {}, closing.signal);
  closing.abort();
  throttler.fetch(API);
  await vi.advanceTimersByTimeAsync(100);
  expect(recorder.rows.size).toBe(0);
});

test.for([
  ['/graphql', { operationName: 'Second', query: 'query First { a } query Second { b }' }, 'Second'],
  ['/graphql', { operationName: null, query: '# a note\r\nmutation AddNote($text: String) { a }' }, 'AddNote'],
  ['/graphql', { query: 'fragment F on Note { id }\nquery Notes{ ...F }' }, 'Notes'],
  ['/graphql?operationName=Persisted&extensions=%7B%7D', undefined, 'Persisted'],
  ['/graphql?query=query+Notes+%7B+a+%7D', undefined, 'Notes'],
  ['/graphql', { query: '{ notes { id } }' }, undefined],
  ['/search', { query: 'query about cats' }, undefined],
  ['/search', { nested: { query: 1 } }, undefined],
])('the GraphQL operation of %s with %j is %s', ([path, body, name]) => {
  expect(operationOf(API + path, JSON.stringify(body))).toBe(name);
});

test.for([
  [0, 120],
  [950, 1200],
  [4000, 4000],
  [4001, 6000],
  [600_000, 720_000],
])('an axis for %i ms is %i ms long', ([duration, length]) => {
  expect(fitAxis([{ spans: [{ start: 50 }] }], 50 + duration)).toMatchObject({ start: 50, length });
});
