import type { Throttler } from '../index.js';
import { TAG } from './tag.js';

interface Registration extends ServiceWorkerRegistration {
  sync?: { register(tag: string): Promise<void> };
}

async function wake(): Promise<void> {
  const { sync, active }: Registration = await navigator.serviceWorker.ready;
  const sendMessage = (): void => active?.postMessage(TAG);
  // Users can turn Background Sync off.
  await (sync ? sync.register(TAG).catch(sendMessage) : sendMessage());
}

/**
 * For pages: has the service worker stand by whenever this throttler stores a request, and deliver what the page
 * leaves behind. Does nothing where there are no service workers. Returns the function that stops it.
 */
export function wakeWorker(throttler: Throttler): () => void {
  if (!globalThis.document || !navigator.serviceWorker) return () => {};
  let isWaking = false;
  let isWanted = false;

  /** A burst of writes shares a few calls, and its last write is always followed by one. */
  async function wakeSoon(): Promise<void> {
    isWanted = true;
    if (isWaking) return;
    isWaking = true;
    while (isWanted) {
      isWanted = false;
      await wake();
    }
    isWaking = false;
  }

  // The worker may have given up while the page stayed open.
  function onVisibilityChange(): void {
    if (document.hidden && throttler.status().stored) void wakeSoon();
  }

  // Woken before the write is on disk, the worker would find nothing.
  const stopListening = throttler.on('queued', ({ ticket }) => {
    if (ticket.isStored) ticket.persisted.then(wakeSoon, () => {});
  });
  document.addEventListener('visibilitychange', onVisibilityChange);
  return () => {
    stopListening();
    document.removeEventListener('visibilitychange', onVisibilityChange);
  };
}
