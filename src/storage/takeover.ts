import { failure, type Job, type Keeper } from '../queue/job.js';
import type { Host } from '../queue/host.js';
import { toRequest } from '../request/capture.js';
import { obtain } from '../request/maps.js';
import { isSafeToRepeat, keyHeaderOf } from '../send/judge.js';

/** Knows an HTTP client's own retry of a stored write when it sees one, so that the write is not made twice. */
export interface Takeover {
  /** This job's caller has given up on it, or got a failure, and may call again. */
  offer(job: Job): void;
  mayRepeat(job: Job): boolean;
  /** The earlier job that this one repeats. */
  find(job: Job): Promise<Job | undefined> | undefined;
  /** Gives `job` the outcome of `original`, and returns `false` if it must be sent after all. */
  follow(job: Job, original: Job): boolean;
}

/** How long after a job has ended a retry of it may still come. */
const RETRY_WINDOW = 60_000;

const targetOf = ({ user, request }: Job): string => JSON.stringify([user, request.url]);

/** Equal for two calls of one write. A client builds its form anew for each, with a new boundary. */
async function contentOf(job: Job): Promise<string> {
  const request = toRequest(job.request);
  const boundary = /boundary=([^;]+)/.exec(request.headers.get('content-type') ?? '')?.[1];
  const body = new TextDecoder('latin1').decode(await request.arrayBuffer());
  const callersKey = job.key ? null : request.headers.get(keyHeaderOf(job));
  return `${request.method} ${callersKey} ${boundary ? body.replaceAll(boundary, '') : body}`;
}

export function createTakeover(host: Host): Takeover {
  const offers = new Map<string, Map<Job, Promise<string> | undefined>>();

  function withdraw(job: Job): void {
    const offered = offers.get(targetOf(job));
    if (offered?.delete(job) && !offered.size) offers.delete(targetOf(job));
  }

  const offer = (job: Job): void => void obtain(offers, targetOf(job), () => new Map()).set(job, undefined);

  async function match(job: Job, offered: Map<Job, Promise<string> | undefined>): Promise<Job | undefined> {
    const content = await contentOf(job);
    for (const candidate of offered.keys()) {
      if (candidate.serial >= job.serial) continue;
      const isSame = (await obtain(offered, candidate, () => contentOf(candidate))) === content;
      if (isSame && offered.has(candidate)) {
        withdraw(candidate);
        return candidate;
      }
      // Once something else has been written there, writing the old value again is a new wish.
      if (candidate.request.method !== 'POST') withdraw(candidate);
    }
    return undefined;
  }

  function keeperFor(job: Job, original: Job): Keeper {
    return {
      ...original.keeper!,
      abandon(reason) {
        original.caller = undefined;
        offer(original);
        host.answer(job, failure(reason));
        host.end(job, { isFinal: true });
      },
      settle(outcome) {
        if (!outcome.isFinal) host.end(original, outcome);
        host.finish(job, outcome);
      },
    };
  }

  host.hooks.leave.push((job, { isFinal, reason }) => {
    if (!job.keeper || job.keeper.isRestored) return;
    if (!isFinal) return withdraw(job);
    if (reason && !job.isAbandoned) offer(job);
    if (offers.get(targetOf(job))?.has(job)) host.clock.at(host.clock.now() + RETRY_WINDOW, () => withdraw(job));
  });

  return {
    offer(job) {
      job.isAbandoned = true;
      offer(job);
    },
    mayRepeat: (job) => offers.size > 0 && offers.has(targetOf(job)),
    find(job) {
      const offered = offers.get(targetOf(job));
      return offered && match(job, offered);
    },
    follow(job, original) {
      const { outcome, phase, keeper, isAbandoned } = original;
      const hasGivenUp = outcome?.reason && (isSafeToRepeat(original) || !isAbandoned);
      if (!keeper || hasGivenUp) return false;
      job.keeper = keeperFor(job, original);
      original.caller = {
        resolve: (value) => host.end(job, { value, isFinal: true }),
        reject: (error) => host.end(job, { ...failure(error), isFinal: true }),
      };
      // The retry may have timed out in its turn, while the bodies were compared.
      if (job.isAbandoned) {
        withdraw(job);
        job.keeper.abandon(undefined);
      } else if (phase === 'ended') host.answer(original, outcome!);
      return true;
    },
  };
}
