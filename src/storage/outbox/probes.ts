import type { ResultKind } from '../../core/classify.js';
import type { Core } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Job, Wait } from '../../core/model.js';
import { discard } from '../../core/results.js';
import { isSafeToRepeat } from '../../core/safety.js';
import { SluiceError } from '../../errors.js';
import { userOf } from '../../features/users.js';
import type { OutboxSettings } from '../../features/without-storage.js';
import { obtain } from '../../utils/maps.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Trouble } from './breaker.js';
import type { Reads } from './reads.js';

export type ReplyKind = ResultKind | 'sign-in-page';

/** Asks a rule's `probe` whether its API works, so that a write that cannot be repeated is not sent into an outage. */
export interface Probes {
  /** What the probe runs into, if anything. */
  probe(this: void, job: Job): Promise<Trouble | undefined>;
  /** Holds a write that is not safe to repeat for a probe, unless its origin has just answered. */
  gate(job: Job): Wait | undefined;
  noteAnswer(job: Job): void;
  /** Forgets that this write's probe has passed. With no job, forgets all passed probes and every origin's answer. */
  forget(job?: Job): void;
}

/** For this long after an answer from its origin, a write needs no probe. */
const FRESH_FOR = 1000;

export const probeUrlOf = ({ route, request }: Job<OutboxSettings>): string | undefined =>
  route.settings.probe ? new URL(route.settings.probe, request.url).href : undefined;

/** `kinds` has each reply's kind, as `outages.ts` classified it. `onTrouble` hears that a write's probe has failed. */
export function createProbes(
  core: Core,
  reads: Reads,
  kinds: WeakMap<Response, ReplyKind>,
  onTrouble: (job: Job, trouble: Trouble) => void,
): Probes {
  const { clock } = core;
  const hold = core.jobs.createHold(null);
  const inFlight = new Map<string, Promise<Trouble | undefined>>();
  const answeredAt = new Map<string | undefined, number>();
  const reported = new Set<string>();
  /** Writes whose probe has passed, and that wait only for a slot. Another probe could use up that very slot. */
  let cleared = new WeakSet<Job>();

  async function ask(job: Job, url: string): Promise<Trouble | undefined> {
    const response = await unwatched(reads.ask(job, 'probe', (send) => send(url)));
    inFlight.delete(url);
    if (!response) return 'offline';
    discard(response);
    const kind = kinds.get(response);
    // With no user, a 401 is the API at work, and the write may be the very one that signs in.
    if (kind === 'signed-out' && userOf(job) === null) return undefined;
    if (kind === 'signed-out' || kind === 'sign-in-page') return 'auth';
    // A mistyped URL would otherwise look like an outage that never ends.
    if (kind === 'rejected' && !reported.has(url)) {
      reported.add(url);
      core.report(errorFor(job, SluiceError, `it waits, since its rule’s probe gives ${response.status}`), job);
    }
    return response.ok ? undefined : 'offline';
  }

  async function probe(job: Job): Promise<Trouble | undefined> {
    const url = probeUrlOf(job);
    return url ? obtain(inFlight, url, () => ask(job, url)) : undefined;
  }

  return {
    probe,
    gate(job: Job<OutboxSettings>) {
      if (!job.route.settings.probe || cleared.has(job) || isSafeToRepeat(job)) return undefined;
      if (clock.now() < (answeredAt.get(job.request.origin) ?? -Infinity) + FRESH_FOR) return undefined;
      // A gate runs inside a round of the dispatcher, which is no place to make a call.
      queueMicrotask(async () => {
        const trouble = await probe(job);
        if (trouble) onTrouble(job, trouble);
        else cleared.add(job);
        hold.release(job);
      });
      return { kind: 'wait', hold };
    },
    noteAnswer: (job) => void answeredAt.set(job.request.origin, clock.now()),
    forget(job) {
      if (job) return void cleared.delete(job);
      answeredAt.clear();
      cleared = new WeakSet();
    },
  };
}
