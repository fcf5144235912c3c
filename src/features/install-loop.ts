// Under `install()`, a wrapped function that awaits and then calls the global with an `init` of its own making has
// lost our mark. Its call looks like a new one of the app's, and would go round for ever. An app may also really call
// one URL twice, so on the first such call the function is tried once with a `data:` URL, which no server sees.
import { withoutQuery } from '../http/address.js';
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
  'sluice-fetch: install: the option fetch calls the global fetch without the init that it was given, and so loops';

const targetOf = (input: RequestInfo | URL): string => withoutQuery(String(isRequest(input) ? input.url : input));

/** `pass` hands a call on as the throttler does, and so leads to `forward`. */
export function createLoopGuard(wrapped: typeof fetch, pass: typeof fetch): LoopGuard {
  /** Where the function has been sent so far. Its first reply shows that it does not loop. */
  let unanswered: Set<string> | undefined = new Set();
  let state: 'untried' | 'tried' | 'loops' = 'untried';
  let fail!: (error: TypeError) => void;
  const failure = new Promise<never>((_resolve, reject) => (fail = reject));
  void unwatched(failure);

  return {
    forward(input, init) {
      if (state === 'loops') return failure;
      if (!unanswered) return wrapped(input, init);
      unanswered.add(targetOf(input));
      return Promise.race([failure, wrapped(input, init)]).then((response) => {
        unanswered = undefined;
        return response;
      });
    },
    noteArrival(input) {
      const url = targetOf(input);
      if (url === TRIAL_URL) {
        state = 'loops';
        fail(new TypeError(LOOPS));
      } else if (state === 'untried' && unanswered?.has(url)) {
        state = 'tried';
        void unwatched(Promise.resolve(TRIAL_URL).then(pass));
      }
    },
  };
}
