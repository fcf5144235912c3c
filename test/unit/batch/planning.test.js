// @vitest-environment node
import { defineBatch, idsBatch } from 'sluice-fetch';
import { describe, expect, test, vi } from 'vitest';
import { API, finish, flush, odata, pathsTo, range, resultsOf, setUp, sleep } from './rig.js';

const limit = { requests: 2, per: 1000 };

describe('an idle queue', () => {
  test('sends a request alone and at once, and sets no timer', async () => {
    const { server, get } = setUp({ rule: { limit }, server: { intercept: () => new Promise(() => {}) } });
    void get('/items/1');
    await flush();
    expect(server.calls).toMatchObject([{ method: 'GET', path: '/items/1' }]);
    expect(vi.getTimerCount()).toBe(0);
  });

  test('never holds a caller that awaits each reply, even straight after a batch', async () => {
    const { server, get } = setUp({ rule: { limit: { requests: 10, per: 1000 } } });
    await resultsOf(pathsTo(50).map((path) => get(path)));
    const start = Date.now();
    for (const path of pathsTo(9)) await finish(get(path));
    expect(server.calls.slice(1).map(({ time }) => time - start)).toEqual(range(9).map((index) => index * 20));
    expect(vi.getTimerCount()).toBe(0);
  });
});

describe('the size of a call', () => {
  test.each([
    [{}, 250, [100, 100, 50]],
    [{ maxSize: 4 }, 9, [4, 4, 1]],
    [{ threshold: 5 }, 4, [1, 1, 1, 1]],
    [{ threshold: 5 }, 5, [5]],
    [{ threshold: 5, maxSize: 3 }, 8, [3, 3, 1, 1]],
  ])('with %o, %i requests go as %o, each prepared once', async (adapter, count, sizes) => {
    const prepare = vi.fn();
    const { server, get } = setUp({ adapter, rule: { prepare } });
    expect(await resultsOf(pathsTo(count).map((path) => get(path)))).toEqual(pathsTo(count));
    expect(server.sizes().toSorted((a, b) => b - a)).toEqual(sizes);
    expect(prepare).toHaveBeenCalledTimes(count);
  });

  test.each([
    ['text', (text) => text, 1.5],
    ['blobs', (text) => new Blob([text]), 2],
    ['text that is longer in bytes', (text) => text.replaceAll('xxx', '€'), 2.5],
  ])('large bodies of %s stay under a megabyte, and are not prepared over and over', async (_, toBody, waste) => {
    const prepare = vi.fn();
    const { server, get } = setUp({ rule: { prepare, concurrency: 1 } });
    const init = { method: 'POST', headers: { 'content-type': 'text/plain' }, body: toBody('x'.repeat(210_000)) };
    expect(await resultsOf(pathsTo(40).map((path) => get(path, init)))).toEqual(pathsTo(40));
    expect(server.sizes()).toEqual(Array(10).fill(4));
    expect(Math.max(...server.calls.map(({ body }) => Buffer.byteLength(body)))).toBeLessThanOrEqual(1_000_000);
    expect(prepare.mock.calls.length).toBeLessThanOrEqual(40 * waste);
  });

  test('a body over maxBytes goes alone, and the rest together', async () => {
    const { server, write } = setUp({ adapter: { maxBytes: 1000 } });
    await resultsOf(['x'.repeat(2000), 'a', 'b'].map((text, id) => write('POST', `/items/${id}`, text)));
    expect(server.calls.map(({ paths }) => paths)).toEqual([['/items/0'], ['/items/1', '/items/2']]);
  });

  test('long ids are split to keep the URL under 2,000 characters', async () => {
    const prepare = vi.fn();
    const listed = ({ path }) => ({ json: path.match(/\d{200}/g).map((id) => ({ id, path: `/items/${id}` })) });
    const rule = { prepare, concurrency: 1, batch: idsBatch({ endpoint: `${API}/items` }) };
    const { server, get } = setUp({ rule, server: { respond: listed } });
    const paths = range(90).map((id) => `/items/${String(id).padStart(200, '0')}`);
    expect(await resultsOf(paths.map((path) => get(path)))).toEqual(paths);
    expect(server.calls).toHaveLength(10);
    expect(Math.max(...server.calls.map(({ request }) => request.url.length))).toBeLessThanOrEqual(2000);
    expect(prepare.mock.calls.length).toBeLessThanOrEqual(2 * 90);
  });
});

describe('maxDelay', () => {
  test('holds a request for others to join, until the call is full', async () => {
    const { server, get } = setUp({ adapter: { maxDelay: 100, maxSize: 3 } });
    const start = Date.now();
    await resultsOf([0, 30, 200, 210, 220].map((time, id) => sleep(time).then(() => get(`/items/${id}`))));
    expect(server.calls.map(({ time }) => time - start)).toEqual([100, 220]);
    expect(server.sizes()).toEqual([2, 3]);
  });

  test('gives way to an urgent request, and to a short maxWait', async () => {
    const { server, get } = setUp({ adapter: { maxDelay: 5000 } });
    const start = Date.now();
    await resultsOf([get('/a'), get('/b', { priority: 'high' })]);
    expect(await resultsOf([get('/c'), get('/d', { throttle: { maxWait: 100 } })])).toEqual(['/c', '/d']);
    expect(server.calls.map(({ time }) => time - start)).toEqual([0, 70]);
  });
});

describe('who shares a call', () => {
  test('different trace ids do, and different credentials do not', async () => {
    const { server, get } = setUp();
    const headersOf = (id) => ({ traceparent: `trace ${id}`, authorization: `Bearer ${id % 2}` });
    await resultsOf(range(6).map((id) => get(`/items/${id}`, { headers: headersOf(id) })));
    expect(server.calls).toMatchObject([
      { headers: { authorization: 'Bearer 0' }, paths: ['/items/0', '/items/2', '/items/4'] },
      { headers: { authorization: 'Bearer 1' }, paths: ['/items/1', '/items/3', '/items/5'] },
    ]);
    expect(server.calls[0].body).not.toContain('Bearer');
    expect(server.calls[0].body).toContain('trace 4');
  });

  test('credentials from prepare move to the call, and keep their requests apart', async () => {
    const prepare = ({ url }) => ({ headers: { authorization: `Bearer ${url.at(-1) % 2}` } });
    const { server, get } = setUp({ rule: { prepare } });
    expect(await resultsOf(pathsTo(6).map((path) => get(path)))).toEqual(pathsTo(6));
    expect(server.sizes()).toEqual([3, 3]);
    for (const { path, headers } of server.ran) expect(headers.authorization).toBe(`Bearer ${path.at(-1) % 2}`);
  });

  test('requests that are each signed for themselves go alone, and are prepared at most twice', async () => {
    const prepare = vi.fn(({ url }) => ({ headers: { 'x-signature': url } }));
    const { server, get } = setUp({ rule: { prepare } });
    expect(await resultsOf(pathsTo(50).map((path) => get(path)))).toEqual(pathsTo(50));
    expect(server.sizes()).toEqual(Array(50).fill(1));
    expect(prepare.mock.calls.length).toBeLessThanOrEqual(100);
  });

  test('a prepare that throws fails its own request only', async () => {
    const prepare = ({ url }) => void (url.endsWith('/0') && JSON.parse('broken'));
    const { server, get } = setUp({ rule: { prepare } });
    expect(await resultsOf(pathsTo(3).map((path) => get(path)))).toEqual(['SyntaxError', '/items/1', '/items/2']);
    expect(server.sizes()).toEqual([2]);
  });

  test("one user's requests never ride with another's", async () => {
    const session = { user: null };
    const { server, get } = setUp({ user: () => session.user });
    const replies = [null, 'a', 'b'].flatMap((user) => {
      session.user = user;
      return pathsTo(2, `/${user}/`).map((path) => get(path));
    });
    expect((await resultsOf(replies)).slice(2, 4)).toEqual(['UserChangedError', 'UserChangedError']);
    expect(server.calls.map(({ paths }) => paths)).toEqual([pathsTo(2, '/null/'), pathsTo(2, '/b/')]);
  });

  test('nothing goes if the user changes while the call is encoded', async () => {
    const session = { user: 'a' };
    const { protocol } = odata();
    const encode = (...args) => {
      session.user = 'b';
      return protocol.encode(...args);
    };
    const { server, get } = setUp({ user: () => session.user, rule: { batch: defineBatch({ ...protocol, encode }) } });
    expect(await resultsOf([get('/a'), get('/b')])).toEqual(['UserChangedError', 'UserChangedError']);
    expect(server.calls).toEqual([]);
  });

  test.each([
    { throttle: { batch: false } },
    { redirect: 'manual' },
    { mode: 'no-cors' },
    { credentials: 'omit' },
    { referrerPolicy: 'no-referrer' },
    { throttle: { attemptTimeout: 500 } },
  ])('a request with %o does not ride with plain ones', async (init) => {
    const { server, get } = setUp();
    await resultsOf([get('/a'), get('/own', init), get('/b')]);
    expect(server.calls.map(({ paths }) => paths)).toEqual(expect.arrayContaining([['/a', '/b'], ['/own']]));
  });

  test('the call has the credentials mode and referrer policy of its items', async () => {
    const { server, get } = setUp();
    const init = { credentials: 'include', referrerPolicy: 'no-referrer' };
    await resultsOf([get('/a', init), get('/b', init)]);
    expect(server.calls).toMatchObject([{ isBatch: true, request: init }]);
  });

  test('the first adapter that matches takes a request', async () => {
    const batch = [odata({ match: ({ url }) => url.includes('/few/'), maxSize: 2 }), odata()];
    const { server, get } = setUp({ rule: { batch } });
    await resultsOf([...pathsTo(4, '/few/'), ...pathsTo(5)].map((path) => get(path)));
    expect(server.sizes().toSorted()).toEqual([2, 2, 5]);
  });

  test('a match that throws rejects its own request only', async () => {
    const { get } = setUp({ adapter: { match: ({ url }) => JSON.parse(url.at(-1)) > 0 } });
    expect(await resultsOf([get('/1'), get('/x'), get('/2')])).toEqual(['/1', 'SyntaxError', '/2']);
  });

  test.each([
    ['throws', () => JSON.parse('broken'), 'SyntaxError'],
    ['hangs', () => new Promise(() => {}), 'AttemptTimeoutError'],
  ])('when encode %s, each request goes alone and an event says why', async (_, encode, name) => {
    const { throttler, get } = setUp({ rule: { batch: defineBatch({ ...odata().protocol, encode }) } });
    const errors = [];
    throttler.on('error', ({ error }) => errors.push(error.name));
    expect(await resultsOf(pathsTo(3).map((path) => get(path)))).toEqual(pathsTo(3));
    expect(errors).toEqual([name]);
  });
});

describe('with limits and priorities', () => {
  test('the most urgent requests fill the next call', async () => {
    const { server, get } = setUp({ adapter: { maxSize: 3 }, rule: { limit: { requests: 1, per: 1000 } } });
    const backlog = pathsTo(7).map((path) => get(path));
    await finish(backlog[0]);
    await resultsOf([...backlog, get('/low', { priority: 'low' }), get('/urgent', { priority: 'high' })]);
    expect(server.calls.slice(1).map(({ paths }) => paths)).toEqual([
      ['/urgent', '/items/3', '/items/4'],
      ['/items/5', '/items/6', '/low'],
    ]);
  });

  test.each([
    ['take no more of the limit, fill it', { requests: 2 }, ['/urgent', '/items/3', '/items/4']],
    ['would spend the reserve, stay out of it', { cost: 6, reserve: 3 }, ['/urgent']],
  ])('when an urgent request has a reserved slot, others that %s', async (_, own, paths) => {
    const { server, get } = setUp({ adapter: { maxSize: 3 }, rule: { limit: { per: 1000, reserve: 1, ...own } } });
    const backlog = pathsTo(7).map((path) => get(path));
    await finish(backlog[0]);
    await resultsOf([...backlog, get('/urgent', { priority: 'high' })]);
    expect(server.calls[1].paths).toEqual(paths);
    expect(server.calls[1].time - server.calls[0].time).toBeLessThan(100);
  });

  test("a write that has failed stays out of an urgent read's call", async () => {
    const rule = { limit: { requests: 1, per: 10_000 } };
    const { server, get, write } = setUp({ adapter: { maxSize: 3 }, rule });
    server.script(({ path }) => path === '/doc', { status: 502 });
    const saved = write('PUT', '/doc', 1);
    await finish(sleep(5000));
    const reads = [...pathsTo(3).map((path) => get(path)), get('/urgent', { priority: 'high' })];
    expect(await resultsOf([saved, ...reads])).toEqual(['/doc', ...pathsTo(3), '/urgent']);
    expect(server.calls[1].paths).toEqual(['/urgent', '/items/0', '/items/1']);
  });

  test('a batch counts once, and the server refuses nothing', async () => {
    const { server, get } = setUp({ rule: { limit }, server: { limit } });
    const start = Date.now();
    expect(await resultsOf(pathsTo(600).map((path) => get(path)))).toEqual(pathsTo(600));
    expect(server.sizes()).toEqual(Array(6).fill(100));
    expect(server.refused).toEqual([]);
    expect(Date.now() - start).toBeLessThan(2200);
  });

  test.each([
    ["countAs 'each'", { adapter: { countAs: 'each' }, rule: { limit: { requests: 10, per: 1000 } } }],
    ['a limit on cost', { rule: { limit: { cost: 30, per: 1000 }, cost: 3 } }],
  ])('under %s every item counts', async (_, options) => {
    const { server, get } = setUp(options);
    await resultsOf(pathsTo(25).map((path) => get(path)));
    expect(server.sizes()).toEqual([10, 10, 5]);
    expect(server.calls[2].time - server.calls[0].time).toBeGreaterThanOrEqual(2000);
  });

  test.each([
    { requests: 4, per: 1000 },
    { requests: 4, per: 60_000 },
    { cost: 4, per: 60_000 },
  ])('an item that is left out of a call is not charged for it, under %o', async (own) => {
    const { server, get } = setUp({ adapter: { countAs: 'each' }, rule: { limit: own } });
    const [text, binary] = ['text', new Uint8Array([255])].map((body) => ({ method: 'PUT', body }));
    await resultsOf([get('/a', text), get('/b', text), get('/c', binary), get('/d', binary)]);
    expect(server.sizes()).toEqual([2, 1, 1]);
    expect(server.calls[2].time - server.calls[0].time).toBeLessThan(100);
  });

  test('a server that counts items, and does not say how many it allows, is soon matched', async () => {
    const times = [];
    function respond({ path, time }) {
      if (times.filter((earlier) => earlier > time - 1000).length >= 40) return { status: 429 };
      times.push(time);
      return { json: { path } };
    }
    const { server, get } = setUp({ adapter: { countAs: 'each', maxSize: 20 }, server: { respond } });
    const start = Date.now();
    expect(await resultsOf(pathsTo(600).map((path) => get(path)))).toEqual(pathsTo(600));
    expect(Date.now() - start).toBeLessThan(1.5 * 15_000);
    expect(server.ran.length).toBeLessThan(1.4 * 600);
  });
});
