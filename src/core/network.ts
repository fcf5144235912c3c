import type { Hooks, Network } from './seams.js';

/** For each throttler's own `fetch`, which an app may make the global by hand, the global that it found. */
const globalsFound = new WeakMap<object, typeof fetch>();

/** The global `fetch`, looked up at each call so that later test doubles work. It is never a throttler's own. */
export const globalFetch = (): typeof fetch => globalsFound.get(globalThis.fetch) ?? globalThis.fetch;

export function rememberGlobal(throttled: typeof fetch): void {
  globalsFound.set(throttled, globalFetch());
}

/** `wrapped` is the function that the app asked the throttler to wrap. */
export function createNetwork(hooks: Hooks, wrapped: typeof fetch | undefined): Network {
  const fetchTo = (name: keyof Network): typeof fetch => hooks.network[0]?.[name] ?? wrapped ?? globalFetch();
  return {
    send: (input, init) => fetchTo('send')(input, init),
    pass(input, init) {
      const reply = fetchTo('pass')(input, init);
      for (const hook of hooks.onPass) hook(input, init, reply);
      return reply;
    },
  };
}
