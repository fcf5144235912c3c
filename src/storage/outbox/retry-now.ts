import { openChannel } from '../log/database.js';

/** Returns what calls the listener in every tab, this one included: the user may have signed in again in any of them. */
export function shareRetryNow(name: string, closed: AbortSignal, listener: () => void): () => void {
  const channel = openChannel(`${name}:retry`);
  channel?.addEventListener('message', listener);
  closed.addEventListener('abort', () => channel?.close());
  return () => {
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a channel has no target origin
    if (!closed.aborted) channel?.postMessage(null);
    listener();
  };
}
