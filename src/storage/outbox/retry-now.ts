/** Returns what calls the listener in every tab, this one included: the user may have signed in again in any of them. */
export function shareRetryNow(name: string, closed: AbortSignal, listener: () => void): () => void {
  // On a server there are no tabs to tell, and an open channel would keep the process alive.
  const channel = globalThis.indexedDB ? new BroadcastChannel(`${name}:signs`) : undefined;
  channel?.addEventListener('message', ({ data }) => data.kind === 'retryNow' && listener());
  closed.addEventListener('abort', () => channel?.close());
  return () => {
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a channel has no target origin
    if (!closed.aborted) channel?.postMessage({ kind: 'retryNow' });
    listener();
  };
}
