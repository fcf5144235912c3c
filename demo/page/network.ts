import { onSettings, settings } from './settings.js';

/** Reaches the server whatever the offline switch says. */
export const realFetch: typeof fetch = fetch.bind(globalThis);

/** Makes `fetch` fail as it does without a network while the switch is on. The page can still reload. */
export function simulateOffline(): void {
  globalThis.fetch = (input, init) =>
    settings().isOffline ? Promise.reject(new TypeError('Failed to fetch')) : realFetch(input, init);
  onSettings(({ isOffline }, previous) => {
    if (isOffline !== previous.isOffline) dispatchEvent(new Event(isOffline ? 'offline' : 'online'));
  });
}
