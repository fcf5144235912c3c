// `npm run types` compiles this file. It is never run.
import { arrayBatch, createThrottler, graphql, type RequestSummary, type Rule } from 'sluice-fetch';
import { auth, createCore, refusals, rejections } from 'sluice-fetch/core';
import { typeOf } from './exact.js';

const throttler = createThrottler({
  rules: {
    '/graphql': { ...graphql, dedupe: true, batch: arrayBatch({ endpoint: '/graphql', match: graphql.readOnly }) },
    '/rpc': {
      readOnly({ body }) {
        typeOf(body).is<string | undefined>();
        return body === 'list';
      },
      idempotent: ({ method }) => method === 'PATCH',
      async isRejected(response, request) {
        typeOf(request).is<RequestSummary>();
        return (await response.text()) === 'No';
      },
    },
    '/rpc/plain': { isRejected: false, readOnly: false },
  },
});

void throttler.fetch('/search', { method: 'POST', throttle: { readOnly: true, idempotent: true } });

createCore({ use: [refusals, auth, rejections], rules: { '/graphql': { ...graphql } } });

export const wrong: Rule[] = [
  // @ts-expect-error It is needed at the call.
  { readOnly: async () => true },
  // @ts-expect-error It is yes or no.
  { idempotent: 'key' },
  // @ts-expect-error It is a test of a reply.
  { isRejected: true },
];

// @ts-expect-error Only a rule takes a function.
void throttler.fetch('/search', { throttle: { readOnly: () => true } });
// @ts-expect-error It is a rule's setting.
void throttler.fetch('/search', { throttle: { isRejected: () => true } });
