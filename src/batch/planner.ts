import type { Batcher } from '../queue/batcher.js';
import type { Host } from '../queue/host.js';
import type { Job } from '../queue/job.js';
import type { Call, Lane } from '../queue/lanes.js';
import { HOOK_TIMEOUT, within } from '../send/hooks.js';
import { pack } from './bulk-call.js';
import { spacingFor } from './pacing.js';
import type { BatchProtocol } from './protocol.js';
import type { Sizing } from './unpack.js';

type Draw = (job: Job, requests: number) => boolean;

/** Decides, whenever a slot is free, whether a lane's jobs go now and how many go together. */
export function createPlanner(protocol: BatchProtocol, sizing: Sizing, lane: Lane, host: Host): Batcher {
  const { threshold = 2, maxDelay = 0, countAs, keepsOrder } = protocol;
  const { jobs } = lane;
  let lastCallAt = -Infinity;

  const callsFor = (count: number): number => Math.ceil(count / sizing.now);
  const sizeFor = (job: Job): number => Math.min(sizing.now, job.maxBatchSize ?? Infinity);

  /** Draws the writes that wait for nothing but those already in the call. */
  function gatherChain(call: Call, head: Job, draw: (job: Job) => boolean): void {
    // An `onResult` handler may learn an id from one reply, which `prepare` then puts in the next request.
    if (!keepsOrder || (head.keeper && host.hasResultHandler && head.route.prepare)) return;
    const members = new Set(call.jobs);
    for (const member of members) {
      for (const next of host.ordering.followersOf(member)) {
        const isFree =
          next.lane === lane && next.phase === 'held' && next.holds === 1 && host.ordering.followsOnly(next, members);
        if (!isFree || !draw(next)) continue;
        members.add(next);
        call.inOrder = true;
      }
    }
  }

  function gather(call: Call, draw: Draw, now: number): void {
    const head = call.jobs[0]!;
    const drawOne = (job: Job): boolean =>
      call.jobs.length < Math.min(sizeFor(head), sizeFor(job)) &&
      draw(job, countAs === 'each' ? call.jobs.length + 1 : 1);
    lastCallAt = now;
    if (jobs.size + lane.held + 1 < threshold) return;
    // A job that is turned away at the door leaves the lane, and the one behind it gets its chance.
    for (let next; (next = jobs.first()) && (drawOne(next) || jobs.first() !== next););
    gatherChain(call, head, drawOne);
  }

  return {
    gather,
    callsFor,
    requestsFor: (count) => (countAs === 'each' ? count : callsFor(count)),
    readyAt(now) {
      const head = jobs.first()!;
      if (jobs.size >= sizeFor(head) || head.priority > 0) return 0;
      return Math.max(head.createdAt + maxDelay, countAs === 'each' ? 0 : lastCallAt + spacingFor(lane, now));
    },
    pack: (items, call) =>
      within(host, items[0]!.job, HOOK_TIMEOUT, 'encode', pack(protocol, sizing, host, items, call)).catch(
        (error: unknown) => {
          // Nothing has been sent, so each can still go by itself.
          host.emit?.('error', undefined, { error });
          for (const { job } of items) job.maxBatchSize = 1;
          return undefined;
        },
      ),
  };
}
