import { createThrottler, indexedDbStorage, odataBatch, streams, tempIds, uploadProgress } from 'sluice-fetch';
import { mountInspector } from 'sluice-fetch/devtools';

export { defineInspector } from 'sluice-fetch/devtools';

/** Mounts an inspector, and leaves it on the window with all that the tests use. A `user` that is an error is thrown. */
export function start(api, { rule, rules = {}, batch, stores, reconciles, use = [], isPaused, isFloating, options }) {
  Object.assign(window, { api, user: 'first', outcomes: {} });
  const settling = reconciles && { probe: '/health', reconcile: (_request, { fetch }) => fetch(`${api}/found`) };
  const throttler = createThrottler({
    use: use.map((name) => ({ streams, tempIds, uploadProgress })[name]),
    storage: stores && indexedDbStorage({ name: api }),
    user() {
      if (window.user instanceof Error) throw window.user;
      return window.user;
    },
    rules: {
      [api]: {
        idempotencyKey: !!stores,
        ...rule,
        ...settling,
        batch: !!batch && odataBatch({ endpoint: `${api}/$batch` }),
      },
      ...Object.fromEntries(Object.entries(rules).map(([path, narrower]) => [api + path, narrower])),
    },
  });
  if (isPaused) throttler.pause();
  let unmount;
  window.remount = () => {
    unmount?.();
    unmount = mountInspector(throttler, { target: isFloating ? undefined : document.body, ...options });
    window.inspector = document.querySelector('sluice-inspector');
  };
  window.remount();

  window.throttler = throttler;
  window.send = async (path, init) => {
    const { status, name } = await throttler.fetch(api + path, init).catch((error) => error);
    window.outcomes[path] = status ?? name;
  };
  window.store = (path, body) =>
    throttler.enqueue(api + path, { method: 'POST', body: JSON.stringify(body), throttle: { persist: true } })
      .persisted;
}
