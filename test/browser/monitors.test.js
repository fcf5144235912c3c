// Tracers and analytics scripts wrap the global fetch, beneath an installed throttler or above it.
import { describe, expect, test } from 'vitest';
import { inEachBrowser, startApi } from '../support/index.js';

const page = new URL('pages/monitors.js', import.meta.url);

/** Runs in the page. The policy lets it reach its own origin and the API, and no other host. */
function load(name, isFirst, api) {
  const content = `default-src 'self' ${api}`;
  document.head.append(
    Object.assign(document.createElement('meta'), { httpEquiv: 'Content-Security-Policy', content }),
  );
  window.blocked = [];
  document.addEventListener('securitypolicyviolation', ({ blockedURI }) => blocked.push(blockedURI));
  if (isFirst) modules.page.monitors[name](api);
  const retry = { minDelay: 1 };
  const rules = {
    [api]: { dedupe: true, idempotencyKey: true, retry },
    [`${api}/stored`]: { persist: true },
    [`${api}/rows`]: { batch: sluice.odataBatch({ endpoint: `${api}/$batch`, threshold: 2 }) },
  };
  window.throttler = sluice.createThrottler({ storage: sluice.indexedDbStorage({ name }), user: () => null, rules });
  throttler.install();
  if (!isFirst) modules.page.monitors[name](api);
}

/** Runs in the page, and gives the status of each call. */
async function useApp(api) {
  const form = new FormData();
  form.append('file', new File(['photo'], 'a.txt'));
  const calls = [
    fetch(`${api}/shared`),
    fetch(`${api}/shared`),
    fetch(`${api}/rows/1`),
    fetch(`${api}/rows/2`),
    fetch(`${api}/form`, { method: 'POST', body: form }),
    fetch(new Request(`${api}/request`, { method: 'POST', body: 'request' }), {}),
    fetch(`${api}/stored`, { method: 'POST', body: new Blob(['stored']) }),
  ];
  return (await Promise.all(calls)).map(({ status }) => status);
}

function declareTests(browser) {
  describe.for([
    ['OpenTelemetry 0.213', 'traceparent'],
    ['OpenTelemetry', 'traceparent'],
    ['Sentry', 'sentry-trace'],
    ['PostHog', 'x-posthog-session-id'],
  ])('%s', ([name, header]) => {
    test.for(['before', 'after'])('loaded %s install() leaves reads shared and writes single', async (order) => {
      const api = await startApi();
      const reports = [];
      const listener = (request, response) => (reports.push(request.url), response.end('{}'));
      const tab = await browser.openTab({ modules: { page }, listener });
      // These run and then look failed, so only their key keeps the retry from running them again.
      for (const path of ['/form', '/request', '/stored']) api.script(`POST ${path}`, { run: true, status: 500 });

      await tab.evaluate(load, name, order === 'before', api.origin);
      expect(await tab.evaluate(useApp, api.origin)).toEqual([200, 200, 200, 200, 200, 200, 200]);

      const paths = api.calls.map(({ path }) => path).toSorted();
      expect(paths).toEqual(['/$batch', '/form', '/form', '/request', '/request', '/shared', '/stored', '/stored']);
      expect(api.effects.toSorted((a, b) => a.path.localeCompare(b.path))).toMatchObject([
        { path: '/form', body: expect.stringContaining('\r\n\r\nphoto\r\n') },
        { path: '/request', body: 'request' },
        { path: '/stored', body: 'stored' },
      ]);
      expect(api.requests.filter(({ batched, headers }) => !batched && !headers[header])).toEqual([]);
      await expect.poll(() => reports).toContainEqual(expect.stringMatching(/^\/reports\//));
      expect([await tab.evaluate(() => blocked), tab.errors]).toEqual([[], []]);
    });
  });
}

inEachBrowser(declareTests, { only: 'chromium' });
