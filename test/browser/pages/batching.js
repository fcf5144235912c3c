import { createThrottler } from 'sluice-fetch';

/** What a caller can tell apart. Servers indent a list and a single record differently, so JSON is parsed. */
async function seen(response) {
  const type = response.headers.get('content-type');
  const text = await response.text();
  const body = text && type?.includes('json') ? JSON.parse(text) : text;
  return { status: response.status, type, body, path: new URL(response.url).pathname };
}

/** Sends each round of `[path, init]` pairs at once through a throttler. */
export async function batched(origin, batch, rounds) {
  const throttler = createThrottler({ rules: { [origin]: { batch } } });
  const replies = [];
  for (const round of rounds) {
    replies.push(...(await Promise.all(round.map(([path, init]) => throttler.fetch(origin + path, init).then(seen)))));
  }
  return replies;
}

export async function alone(origin, rounds) {
  const replies = [];
  for (const [path, init] of rounds.flat()) replies.push(await seen(await fetch(origin + path, init)));
  return replies;
}
