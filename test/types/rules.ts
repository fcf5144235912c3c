// `npm run types` compiles this file. It is never run.
import { createThrottler, indexedDbStorage, odataBatch, type RequestSummary, type Rule } from 'sluice-fetch';
import { typeOf } from './exact.js';

createThrottler({
  storage: indexedDbStorage({ name: 'app' }),
  user: () => null,
  fetch,
  rules: {
    'https://a.example': {
      limit: [
        { requests: 10, per: 1000, burst: 1 },
        { cost: 500, per: 60_000, reserve: 50 },
      ],
      batch: odataBatch({ endpoint: 'https://a.example/$batch' }),
      partition: ({ headers }) => headers.get('x-tenant') ?? '',
      cost(request) {
        typeOf(request).is<RequestSummary>();
        return 1;
      },
      async prepare(request, { user, attempt }) {
        typeOf(request).is<Request>();
        typeOf(user).is<string | null>();
        return { headers: { 'x-attempt': `${attempt}` } };
      },
      isThrottled: async (response) => (await response.text()) === 'Slow down',
    },
    'POST https://a.example/public': { prepare: false, batch: false, cost: false, retry: false, partition: false },
  },
});

export const wrong: Rule[] = [
  // @ts-expect-error A misspelt setting.
  { limt: { requests: 1, per: 1000 } },
  // @ts-expect-error A limit needs its window.
  { limit: { requests: 1 } },
  // @ts-expect-error A limit counts requests or cost.
  { limit: { requests: 1, cost: 1, per: 1000 } },
  // @ts-expect-error Times are numbers.
  { limit: { requests: 1, per: '1s' } },
  // @ts-expect-error There are two orders.
  { order: 'random' },
  // @ts-expect-error A default is needed at the call.
  { priority: async () => 1 },
  // @ts-expect-error On a rule it takes adapters.
  { batch: true },
  // @ts-expect-error Headers go under `headers`.
  { prepare: () => ({ authorization: 'token' }) },
];

// @ts-expect-error The signed-out user is `null`.
createThrottler({ user: () => undefined });
// @ts-expect-error A limit belongs to a rule.
createThrottler({ limit: { requests: 1, per: 1000 } });
