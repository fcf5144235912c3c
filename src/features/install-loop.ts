// Under `install()`, a wrapped function that awaits and then calls the global with an `init` of its own making has
// lost our mark. Its call looks like a new one of the app's, and would go round for ever. An app may also really call
// one URL twice, so on the first such call the function is tried once with a `data:` URL, which no server sees.
import { isRequest } from '../http/capture.js';
import { unwatched } from '../utils/unwatched.js';

export interface LoopGuard {
  /** Calls the wrapped function, and rejects once that is known to loop. */
  forward: typeof fetch;
  /** A call without our mark has reached the global. */
  noteArrival(input: RequestInfo | URL): void;
}

const TRIAL_URL = 'data:,sluice-fetch';
const LOOPS =
  'sluice-fetch: install: the option fetch calls the global fetch without the init that it was given, so each request ' +
  'comes back to the throttler. Pass that on, as in { ...init, headers }, or call a fetch that was saved before install()';

const withoutQuery = (input: RequestInfo | URL): string => String(isRequest(input) ? input.url : input).split('?')[0]!;

/** `pass` hands a call on as the throttler does, and so leads to `forward`. */
export function createLoopGuard(wrapped: typeof fetch, pass: typeof fetch): LoopGuard {
  /** Where the function has been sent so far. Its first reply shows that it does not loop. */
  let unanswered: Set<string> | undefined = new Set();
  let wasTried = false;
  let error: TypeError | undefined;
  const rejections: ((error: TypeError) => void)[] = [];

  return {
    forward(input, init) {
      if (error) return Promise.reject(error);
      if (!unanswered) return wrapped(input, init);
      unanswered.add(withoutQuery(input));
      return new Promise((resolve, reject) => {
        rejections.push(reject);
        Promise.resolve(wrapped(input, init)).then((response) => {
          unanswered = undefined;
          rejections.length = 0;
          resolve(response);
        }, reject);
      });
    },
    noteArrival(input) {
      if (withoutQuery(input) === TRIAL_URL) {
        error = new TypeError(LOOPS);
        for (const reject of rejections.splice(0)) reject(error);
      } else if (!wasTried && unanswered?.has(withoutQuery(input))) {
        wasTried = true;
        void unwatched(Promise.resolve(TRIAL_URL).then(pass));
      }
    },
  };
}
