import type { Core } from '../../core/feature.js';
import type { Job } from '../../core/model.js';
import { HOOK_TIMEOUT, within } from '../../features/call-hook.js';
import type { ReadPurpose } from '../../features/stored.js';

/** The reads that a rule's `probe` and `reconcile` make for a stored write. They queue like any other. */
export interface Reads {
  /** Runs `work` with the `fetch` for them. It rejects if that takes too long. */
  ask<Answer>(
    write: Job,
    purpose: ReadPurpose,
    work: (send: typeof fetch) => Answer | Promise<Answer>,
  ): Promise<Answer>;
  purposeOf(this: void, job: Job): ReadPurpose | undefined;
  /** Must hear of each new job. */
  accept(job: Job): void;
}

/** A rule's defaults for these are meant for the app's own calls. `replace` would have a read drop the write itself. */
const UNSET_DEFAULTS = ['replace', 'delay', 'dedupe'];

export function createReads(core: Core): Reads {
  const purposes = new WeakMap<Job, ReadPurpose>();
  let calling: ReadPurpose | undefined;

  return {
    purposeOf: (job) => purposes.get(job),
    accept: (job) => void (calling && purposes.set(job, calling)),
    async ask(write, purpose, work) {
      const over = new AbortController();
      const unset = UNSET_DEFAULTS.filter((name) => name in write.options).map((name) => [name, false]);
      // It goes ahead of the queue in which its write was first.
      const throttle = { ...Object.fromEntries(unset), priority: write.priority + 1, sequence: false, readOnly: true };
      const { credentials } = write.request.init ?? {};

      function send(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
        const own = { ...throttle, ...init?.throttle };
        calling = purpose;
        const reply = core.intake.fetch(input, {
          cache: 'no-store',
          credentials,
          signal: over.signal,
          ...init,
          throttle: own,
        });
        calling = undefined;
        return reply;
      }

      try {
        return await within(core, write, HOOK_TIMEOUT, purpose, work(send));
      } catch (error) {
        over.abort(error);
        throw error;
      }
    },
  };
}
