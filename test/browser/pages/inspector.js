import { createThrottler, indexedDbStorage, odataBatch } from 'sluice-fetch';
import { mountInspector } from 'sluice-fetch/devtools';

export { defineInspector } from 'sluice-fetch/devtools';

/** Mounts an inspector, and leaves `throttler`, `api`, `user`, `outcomes`, `send` and `store` on the window. */
export function start(api, { rule, rules = {}, batch, stores, isPaused, options }) {
  Object.assign(window, { api, user: 'first', outcomes: {} });
  const throttler = createThrottler({
    storage: stores && indexedDbStorage({ name: 'inspected' }),
    user: () => window.user,
    rules: {
      [api]: { ...rule, batch: !!batch && odataBatch({ endpoint: `${api}/$batch` }) },
      ...Object.fromEntries(Object.entries(rules).map(([path, narrower]) => [api + path, narrower])),
    },
  });
  if (isPaused) throttler.pause();
  mountInspector(throttler, { target: document.body, ...options });

  window.throttler = throttler;
  window.send = async (path) => {
    const { status, name } = await throttler.fetch(api + path).catch((error) => error);
    window.outcomes[path] = status ?? name;
  };
  window.store = (path, body) =>
    throttler.enqueue(api + path, { method: 'POST', body: JSON.stringify(body), throttle: { persist: true } })
      .persisted;
}
