// Each client, set up as docs/recipes.md shows, behind one shape: `get` and `post` resolve to the reply's JSON.
import { MutationObserver, QueryClient } from '@tanstack/query-core';
import axios from 'axios';
import ky from 'ky';
import createClient from 'openapi-fetch';
import { createThrottler, indexedDbStorage } from 'sluice-fetch';

const RETRIES = 2;

/** For the clients that have no retries of their own, what apps add. */
async function withRetries(call, retries = RETRIES) {
  try {
    return await call();
  } catch (error) {
    if (!retries) throw error;
    return withRetries(call, retries - 1);
  }
}

const timeoutSignal = (timeout) => (timeout ? AbortSignal.timeout(timeout) : undefined);

const clients = {
  ky(fetch, origin) {
    const retry = { limit: RETRIES, methods: ['post'], retryOnTimeout: true, delay: () => 10 };
    const client = ky.create({ fetch, prefixUrl: origin, timeout: false, retry });
    return {
      get: (path, options) => client.get(path.slice(1), options).json(),
      post: (path, { data, ...options }) =>
        client.post(path.slice(1), { [data instanceof FormData ? 'body' : 'json']: data, ...options }).json(),
    };
  },

  axios(fetch, origin) {
    const client = axios.create({ baseURL: origin, adapter: 'fetch', env: { fetch } });
    return {
      get: async (path, { signal, ...fetchOptions }) => (await client.get(path, { signal, fetchOptions })).data,
      post: (path, { data, timeout, ...fetchOptions }) =>
        withRetries(async () => (await client.post(path, data, { timeout, fetchOptions })).data),
    };
  },

  'openapi-fetch'(fetch, origin) {
    const client = createClient({ baseUrl: origin, fetch });
    return {
      get: async (path, options) => (await client.GET(path, options)).data,
      post: (path, { data, timeout, ...options }) =>
        withRetries(async () => {
          const result = await client.POST(path, { body: data, signal: timeoutSignal(timeout), ...options });
          if (!result.response.ok) throw new Error(result.response.statusText);
          return result.data;
        }),
    };
  },

  'TanStack Query'(fetch, origin) {
    const client = new QueryClient({
      defaultOptions: { mutations: { networkMode: 'always', retry: RETRIES, retryDelay: 10 } },
    });
    async function json(path, init) {
      const response = await fetch(origin + path, init);
      if (!response.ok) throw new Error(response.statusText);
      return response.json();
    }
    return {
      get(path, { signal: leaving, ...init }) {
        leaving?.addEventListener('abort', () => client.cancelQueries({ queryKey: [path] }));
        return client.fetchQuery({ queryKey: [path], queryFn: ({ signal }) => json(path, { ...init, signal }) });
      },
      post(path, { data, timeout, ...init }) {
        const body = data instanceof FormData ? data : JSON.stringify(data);
        const mutationFn = () => json(path, { method: 'POST', body, signal: timeoutSignal(timeout), ...init });
        return new MutationObserver(client, { mutationFn }).mutate();
      },
    };
  },
};

/** Sets `throttler`, `client`, and `tries`: how many calls the client has made. */
export function start(name, origin, rule) {
  const storage = indexedDbStorage({ name: 'clients' });
  const throttler = createThrottler({ storage, user: () => null, rules: { [origin]: rule } });
  const fetch = (...call) => (window.tries++, throttler.fetch(...call));
  Object.assign(window, { throttler, client: clients[name](fetch, origin), tries: 0 });
}

export async function until(isTrue) {
  while (!isTrue()) await new Promise((resolve) => setTimeout(resolve, 5));
}

export function form() {
  const data = new FormData();
  data.set('photo', new File(['pixels'], 'photo.png', { type: 'image/png' }));
  return data;
}
