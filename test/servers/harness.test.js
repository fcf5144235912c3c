import { describe, expect, test } from 'vitest';
import { slidingWindow } from '../support/api/window.js';
import { startApi, startNginx, withNginx } from '../support/index.js';

const statusOf = (url, init) =>
  fetch(url, init).then(
    ({ status }) => status,
    ({ name }) => name,
  );
const postBatch = (api, requests) =>
  fetch(`${api.origin}/v1/$batch`, { method: 'POST', body: JSON.stringify({ requests }) });

describe('the test API', () => {
  test('frees each slot one window after it was taken, and does not count refusals', () => {
    const take = slidingWindow({ requests: 2, per: 100 });
    expect([0, 60, 99, 100, 101, 160].map(take)).toEqual([0, 0, 1, 0, 59, 0]);
  });

  test('refuses calls past its limit without running them', async () => {
    const api = await startApi({ limit: { requests: 2, per: 600_000 }, jitter: [1, 5] });
    const statuses = await Promise.all([1, 2, 3].map(() => statusOf(api.origin, { method: 'POST' })));

    expect(statuses.sort()).toEqual([200, 200, 429]);
    expect([api.calls.length, api.refused.length, api.effects.length]).toEqual([3, 1, 2]);
  });

  test('gives scripted replies in turn, and runs a keyed write once', async () => {
    const api = await startApi();
    api.script('POST /notes', { status: 503 }, { run: true, drop: true });
    const post = () => statusOf(`${api.origin}/notes`, { method: 'POST', headers: { 'idempotency-key': 'a' } });

    expect([await post(), api.effects.length]).toEqual([503, 0]);
    expect([await post(), api.effects.length]).toEqual(['TypeError', 1]);
    expect([await post(), api.effects.length]).toEqual([200, 1]);
  });

  test('answers each item of a batch, and fails those that depend on a failure', async () => {
    const api = await startApi();
    api.script('/v1/missing', { status: 404 });
    const response = await postBatch(api, [
      { id: 'a', method: 'put', url: 'notes/1', headers: { 'content-type': 'application/json' }, body: { n: 1 } },
      { id: 'b', method: 'GET', url: '/v1/missing' },
      { id: 'c', method: 'DELETE', url: 'notes/2', dependsOn: ['b'] },
    ]);

    expect((await response.json()).responses).toMatchObject([
      { id: 'c', status: 424 },
      { id: 'b', status: 404 },
      { id: 'a', status: 200, body: { method: 'PUT', path: '/v1/notes/1', body: '{"n":1}' } },
    ]);
    expect([api.calls.length, api.requests.length, api.effects.length]).toEqual([1, 2, 1]);
  });

  test('runs nothing of a batch that is malformed or too large', async () => {
    const api = await startApi({ maxBatchSize: 2 });
    const items = (...ids) => ids.map((id) => ({ id, method: 'POST', url: 'notes' }));

    expect((await postBatch(api, items('a', 'a'))).status).toBe(400);
    expect((await postBatch(api, items('a', 'b', 'c'))).status).toBe(413);
    expect(api.requests).toEqual([]);
  });
});

withNginx(() => {
  test('limits the calls that it passes to the test API', async () => {
    const api = await startApi();
    const nginx = await startNginx({
      http: 'limit_req_zone $binary_remote_addr zone=api:1m rate=1r/m;',
      server: `location / { limit_req zone=api; proxy_pass ${api.origin}; }`,
    });

    expect([await statusOf(nginx.origin), await statusOf(nginx.origin)]).toEqual([200, 503]);
    expect(api.calls).toHaveLength(1);
  });

  test('reports a wrong directive', async () => {
    await expect(startNginx({ server: 'misspelt on;' })).rejects.toThrow('unknown directive "misspelt"');
  });
});
