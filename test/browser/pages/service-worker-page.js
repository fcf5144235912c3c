import { createThrottler, indexedDbStorage } from 'sluice-fetch';
import { wakeWorker } from 'sluice-fetch/service-worker';

export { deliverInBackground } from 'sluice-fetch/service-worker';

let api;

export async function register() {
  await navigator.serviceWorker?.register('/sw.js', { type: 'module' });
}

export async function start(origin, { token, hasKeys = true, isPaused, wakesWorker } = {}) {
  api = origin;
  const prepare = token ? () => ({ headers: { authorization: token } }) : false;
  window.throttler = createThrottler({
    storage: indexedDbStorage({ name: 'notes' }),
    user: () => 'ada',
    rules: { [api]: { persist: true, idempotencyKey: hasKeys, probe: !hasKeys && '/health', prepare } },
  });
  if (isPaused) throttler.pause();
  if (!wakesWorker) return;
  wakeWorker(throttler);
  await register();
}

export async function store(notes) {
  await Promise.all(notes.map((body) => throttler.enqueue(`${api}/notes`, { method: 'POST', body }).persisted));
}
