import type { Host } from '../queue/host.js';
import type { Throttler } from './types.js';

/** For each throttler's own `fetch`, which an app may make the global by hand, the global that it found. */
const covered = new WeakMap<object, typeof fetch>();

/** Above 0 while a throttler sends a request. No installed throttler beneath it takes that request again. */
let sending = 0;

/**
 * Gives the host its ways to the network, and returns `install`. `throttled` is the throttler's own `fetch`, and `given`
 * the function that the app asked it to wrap.
 */
export function connect(host: Host, throttled: typeof fetch, given: typeof fetch | undefined): Throttler['install'] {
  // While we are installed the global leads back to us, however many libraries have wrapped it since.
  let pinned: typeof fetch | undefined;
  let installs = 0;
  // So does a `given` that calls the global.
  let forwarding = 0;
  const current = (): typeof fetch => covered.get(globalThis.fetch) ?? globalThis.fetch;
  covered.set(throttled, current());

  function forward(input: RequestInfo | URL, init: RequestInit | undefined, sends: 0 | 1): Promise<Response> {
    forwarding++;
    sending += sends;
    try {
      return (given ?? pinned ?? current())(input, init);
    } finally {
      forwarding--;
      sending -= sends;
    }
  }

  host.fetch = (input, init) => forward(input, init, 1);
  host.pass = (input, init) => forward(input, init, 0);

  return () => {
    const previous = globalThis.fetch;
    const beneath = current();
    let isInstalled = true;
    const installed: typeof fetch = (input, init) =>
      (isInstalled && !sending && !forwarding ? throttled : beneath)(input, init);
    if (!installs++) pinned = beneath;
    globalThis.fetch = installed;
    return () => {
      if (isInstalled && !--installs) pinned = undefined;
      isInstalled = false;
      // Under a later wrapper we cannot be taken out, and only pass requests on.
      if (globalThis.fetch === installed) globalThis.fetch = previous;
    };
  };
}
