import type { Feature } from '../core/feature.js';
import { globalFetch } from '../core/network.js';
import { readInit } from '../http/capture.js';
import { createLoopGuard } from './install-loop.js';

export interface InstallMembers {
  /** Replaces the global `fetch`, and returns the function that undoes that. */
  install(this: void): () => void;
}

/** On the `init` that a wrapped function is given, and each `Request` made of it: the throttler that has let it go. */
const FORWARDED_BY = Symbol('sluice-fetch');

type Marked<Carrier> = Carrier & { [FORWARDED_BY]?: object };

const forwarderOf = (...[input, init]: unknown[]): object | undefined =>
  (init as Marked<object> | undefined)?.[FORWARDED_BY] ?? (input as Marked<object> | undefined)?.[FORWARDED_BY];

function markRequest(request: Request, forwarder: object): Request {
  const { clone } = request;
  return Object.assign(request, {
    [FORWARDED_BY]: forwarder,
    clone: () => markRequest(clone.call(request), forwarder),
  });
}

/** Makes `new Request` keep the mark, since all that it keeps by itself would reach the server. Returns the undo. */
function keepMarks(): () => void {
  const previous = Request;
  const keeping = new Proxy(previous, {
    construct(target, args, newTarget) {
      const request: Request = Reflect.construct(target, args, newTarget);
      const forwarder = forwarderOf(...args);
      return forwarder ? markRequest(request, forwarder) : request;
    },
  });
  globalThis.Request = keeping;
  return () => {
    if (Request === keeping) globalThis.Request = previous;
  };
}

/** Above 0 while a throttler sends a request. No installed throttler beneath it takes that request again. */
let sending = 0;

/** Lets the throttler take the place of the global `fetch`. */
export const install: Feature<{ options: { fetch?: typeof fetch }; members: InstallMembers }> = {
  name: 'install',
  setUp(core) {
    const wrapped = core.options.fetch;
    // While we are installed the global leads back to us, however many libraries have wrapped it since.
    let pinned: typeof fetch | undefined;
    let installs = 0;
    // So does a wrapped function that calls the global, at once or after an `await`.
    let forwarding = 0;

    const marked = (init: RequestInit | undefined): Marked<RequestInit> => ({
      ...(init && readInit(init)),
      [FORWARDED_BY]: core,
    });

    const pass: typeof fetch = (input, init) => forward(input, init, 0);
    const guard = wrapped && createLoopGuard((input, init) => wrapped(input, marked(init)), pass);

    function forward(input: RequestInfo | URL, init: RequestInit | undefined, sends: 0 | 1): Promise<Response> {
      forwarding++;
      sending += sends;
      try {
        if (!wrapped) return (pinned ?? globalFetch())(input, init);
        return (installs ? guard!.forward : wrapped)(input, init);
      } finally {
        forwarding--;
        sending -= sends;
      }
    }

    const isComingBack = (input: RequestInfo | URL, init: RequestInit | undefined): boolean =>
      sending > 0 || forwarding > 0 || forwarderOf(input, init) === core;

    return {
      network: { send: (input, init) => forward(input, init, 1), pass },
      members: {
        install() {
          const previous = globalThis.fetch;
          const beneath = globalFetch();
          const restoreRequest = wrapped && keepMarks();
          let isInstalled = true;
          const installed: typeof fetch = (input, init) => {
            if (!isInstalled || isComingBack(input, init)) return beneath(input, init);
            guard?.noteArrival(input);
            return core.intake.fetch(input, init);
          };
          if (!installs++) pinned = beneath;
          globalThis.fetch = installed;
          return () => {
            if (isInstalled && !--installs) pinned = undefined;
            isInstalled = false;
            restoreRequest?.();
            // Under a later wrapper we cannot be taken out, and only pass requests on.
            if (globalThis.fetch === installed) globalThis.fetch = previous;
          };
        },
      },
    };
  },
};
