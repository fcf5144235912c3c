/** For each throttler's own `fetch`, which an app may make the global by hand, the global that it found. */
const covered = new WeakMap<object, typeof fetch>();

/** Above 0 while a throttler sends a request. No installed throttler beneath it takes that request again. */
let sending = 0;

export interface Network {
  /** Sends a request, and never through an installed throttler. */
  send: typeof fetch;
  /** Hands on a request that this throttler does not take. One that was installed earlier still may. */
  pass: typeof fetch;
  install(): () => void;
}

/** `throttled` is the throttler's own `fetch`, and `given` the function that the app asked it to wrap. */
export function createNetwork(throttled: typeof fetch, given: typeof fetch | undefined): Network {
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

  return {
    send: (input, init) => forward(input, init, 1),
    pass: (input, init) => forward(input, init, 0),
    install() {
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
    },
  };
}
