import { openChannel } from '../log/database.js';

/** Returns what calls the listener in every tab, this one included: the user may have signed in again in any of them. */
export function shareRetryNow(name: string, closed: AbortSignal, listener: () => void): () => void {
  // A tab of release 0.2.0 hears this channel and this message too. It also sends other kinds.
  const channel = openChannel(`${name}:signs`);
  channel?.addEventListener('message', ({ data }) => data.kind === 'retryNow' && listener());
  closed.addEventListener('abort', () => channel?.close());
  return () => {
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a channel has no target origin
    if (!closed.aborted) channel?.postMessage({ kind: 'retryNow' });
    listener();
  };
}
