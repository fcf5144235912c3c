import { ApolloClient, gql, HttpLink, InMemoryCache } from '@apollo/client';
import { BatchHttpLink } from '@apollo/client/link/batch-http';
import { RetryLink } from '@apollo/client/link/retry';
import { arrayBatch, createThrottler, graphql } from 'sluice-fetch';

const uri = '/graphql';
const query = gql('query Double($n: Int!) { double(n: $n) }');

/** None of them is told the limit. */
const links = {
  'sluice-fetch'() {
    const { fetch } = createThrottler({
      rules: { [uri]: { ...graphql, dedupe: true, batch: arrayBatch({ endpoint: uri }) } },
    });
    return new HttpLink({ uri, fetch });
  },
  'RetryLink, BatchHttpLink': () => new RetryLink().concat(new BatchHttpLink({ uri })),
  'the same, 100 to a batch': () => new RetryLink().concat(new BatchHttpLink({ uri, batchMax: 100 })),
};

/** Makes `count` different queries, `gap` milliseconds apart. The mean wait is of those that were answered rightly. */
export async function ask(name, count, gap) {
  const client = new ApolloClient({ link: links[name](), cache: new InMemoryCache() });
  const start = performance.now();
  const waits = [];
  async function askOne(n) {
    if (gap) await new Promise((resolve) => setTimeout(resolve, n * gap));
    const calledAt = performance.now();
    const { data } = await client.query({ query, variables: { n } });
    if (data.double === 2 * n) waits.push(performance.now() - calledAt);
  }
  await Promise.allSettled(Array.from({ length: count }, (_, n) => askOne(n)));
  const meanWait = Math.round(waits.reduce((sum, wait) => sum + wait, 0) / waits.length);
  return { failed: count - waits.length, meanWait, elapsed: Math.round(performance.now() - start) };
}
