import { createThrottler } from 'sluice-fetch';

function spin(time) {
  for (const start = performance.now(); performance.now() - start < time;);
}

/** Each takes the platform's fetch, and gives the function that saves. */
const senders = {
  'plain fetch': (fetch) => fetch,
  'plain fetch, with a signal': (fetch) => (url, init) => fetch(url, { ...init, signal: new AbortController().signal }),
  'plain fetch, after 4 ms of work': (fetch) => (url, init) => (spin(4), fetch(url, init)),
  'plain fetch, before 4 ms of work': (fetch) => (url, init) => (void fetch(url, init), spin(4)),
  'createThrottler, first call': (fetch) => createThrottler({ fetch }).fetch,
  async 'createThrottler, second call'(fetch) {
    const throttler = createThrottler({ fetch });
    await throttler.fetch('/save?', { method: 'POST', body: '{}', keepalive: true });
    return throttler.fetch;
  },
};

export const names = () => Object.keys(senders);

/** Saves once as the tab closes. The URL tells the server how long after the call the platform's fetch was reached. */
export async function saveOnClosing(sender, id) {
  let calledAt = 0;
  const send = await senders[sender]((url, init) => fetch(`${url}&after=${performance.now() - calledAt}`, init));
  addEventListener('pagehide', () => {
    calledAt = performance.now();
    void send(`/save?id=${id}`, { method: 'POST', body: '{}', keepalive: true });
  });
}
