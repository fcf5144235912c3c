// `npm run types` compiles this file. It is never run.
import { createThrottler } from 'sluice-fetch';
import {
  configure,
  createCore,
  dedupe,
  indexedDbStorage,
  pauses,
  retries,
  serverLimits,
  users,
  type Feature,
} from 'sluice-fetch/core';
import { typeOf } from './exact.js';

const bare = createCore({ rules: { '/api': { limit: { requests: 10, per: 1000 }, priority: 1 } } });
globalThis.fetch = bare.fetch;
void bare.fetch('/api', { throttle: { priority: 1 } });
// @ts-expect-error A member of `pauses`.
bare.pause();
// @ts-expect-error A request option of `dedupe`.
void bare.fetch('/api', { throttle: { dedupe: true } });
// @ts-expect-error A setting of `retries`.
createCore({ rules: { '/api': { retry: false } } });
// @ts-expect-error An option of `users`.
createCore({ use: [retries], user: () => null });
// @ts-expect-error A default for a request option of `dedupe`.
createCore({ use: [retries], rules: { '/api': { dedupe: true } } });

const core = createCore({
  use: [retries, pauses, dedupe, users, configure],
  user: () => null,
  rules: { '/api': { retry: { attempts: 2 }, dedupe: ({ url }) => url.endsWith('/me') } },
});
typeOf(core.isPaused()).is<boolean>();
typeOf(core.user()).is<string | null>();
void core.fetch('/api', { throttle: { dedupe: true } });
core.configure({ '/api': { retry: false } });
// @ts-expect-error A setting of `prepare`.
core.configure({ '/api': { prepare: false } });
// @ts-expect-error A member of `status`.
core.status();

// A feature brings the types of those that it includes.
createCore({
  use: [indexedDbStorage({ name: 'app' }), serverLimits],
  user: () => null,
  rules: { '/api': { retry: false, sequence: false, isThrottled: () => false, reauthenticate: false } },
});

declare const counting: Feature<{ members: { count(): number }; settings: { isCounted?: boolean } }>;
const counted = createThrottler({ use: [counting], rules: { '/api': { isCounted: true, retry: false } } });
typeOf(counted.count()).is<number>();
counted.pause();
// @ts-expect-error A member of a feature that is not in `use`.
createThrottler().count();
// @ts-expect-error Nor are its settings.
createThrottler({ rules: { '/api': { isCounted: true } } });
