/** For each of our own functions that can end up as the global `fetch`, the one that it stands in front of. */
const covered = new WeakMap<object, typeof fetch>();

function uncover(candidate: typeof fetch): typeof fetch {
  const beneath = covered.get(candidate);
  return beneath ? uncover(beneath) : candidate;
}

export interface Network {
  /** Sends a request, and never through a throttler. */
  send: typeof fetch;
  install(): () => void;
}

/** `throttled` is the throttler's own `fetch`, and `given` the function that the app asked it to wrap. */
export function createNetwork(throttled: typeof fetch, given: typeof fetch | undefined): Network {
  // While we are installed the global leads back to us, however many libraries have wrapped it since.
  let pinned: typeof fetch | undefined;
  let installs = 0;
  covered.set(throttled, globalThis.fetch);

  return {
    send: (input, init) => (given ?? pinned ?? uncover(globalThis.fetch))(input, init),
    install() {
      const previous = globalThis.fetch;
      let isInstalled = true;
      const installed: typeof fetch = (input, init) => (isInstalled ? throttled : previous)(input, init);
      if (!installs++) pinned = uncover(previous);
      covered.set((globalThis.fetch = installed), previous);
      return () => {
        if (isInstalled && !--installs) pinned = undefined;
        isInstalled = false;
        // Under a later wrapper we cannot be taken out, and only pass requests on.
        if (globalThis.fetch === installed) globalThis.fetch = previous;
      };
    },
  };
}
