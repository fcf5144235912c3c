import type { Batcher } from '../queue/batcher.js';
import type { Host } from '../queue/host.js';
import type { Job } from '../queue/job.js';
import { newStop, type Lane } from '../queue/lanes.js';
import { HOOK_TIMEOUT, within } from '../send/hooks.js';
import { bulkCall } from './bulk-call.js';
import { createPacer } from './pacing.js';
import { encodeWhatFits, shareOfCall } from './packing.js';
import type { BatchProtocol } from './protocol.js';
import type { Sizing } from './sizing.js';
import { hasRoom } from './supply.js';
import { unpack } from './unpack.js';

const noteArrival = (job: Job): void => job.lane.batcher?.arrive(job);

/** Decides, whenever a slot is free, whether a lane's jobs go now and how many go together. */
export function createPlanner(protocol: BatchProtocol, sizing: Sizing, lane: Lane, host: Host): Batcher {
  const { threshold = 2, maxDelay = 0, countAs, keepsOrder } = protocol;
  const { jobs } = lane;
  const { clock, hooks, ordering } = host;
  const pacer = createPacer(lane, countAs !== 'each');
  let lastPriority = 0;
  /** A hold must not be what makes a job run out of `maxWait`. */
  let dueAt = Infinity;
  if (!hooks.enter.includes(noteArrival)) hooks.enter.push(noteArrival);

  const callsFor = (count: number): number => Math.ceil(count / sizing.size);
  const requestsFor = (count: number): number => (countAs === 'each' ? count : Math.min(count, 1));
  const sizeFor = (job: Job): number => Math.min(sizing.size, job.maxBatchSize ?? Infinity);

  /** An `onResult` handler may learn an id from one reply, which `prepare` then puts in the next request. */
  const canChain = (head: Job): unknown =>
    keepsOrder && !(head.keeper && host.resultHandlers!.size && head.route.prepare);

  /** The jobs that could go with this one, or a few more: not every held one is held for it. */
  const companyOf = (head: Job): number =>
    jobs.size + (lane.held.size && canChain(head) && ordering.followersOf(head).length ? lane.held.size : 0);

  return {
    callsFor,
    requestsFor: (count) => (countAs === 'each' ? count : callsFor(count)),
    arrive(job) {
      const { maxWait } = job.options;
      if (!jobs.size) dueAt = Infinity;
      if (typeof maxWait === 'number') dueAt = Math.min(dueAt, job.createdAt + maxWait / 2);
      pacer.arrive(clock.now());
    },
    holdsBack(now) {
      const head = jobs.first()!;
      if (companyOf(head) >= sizeFor(head)) return false;
      // An urgent request is not held, unless such requests come one after another and would use up the slots.
      const pacedAt = head.priority > Math.max(0, lastPriority) ? 0 : pacer.readyAt(now);
      const readyAt = Math.min(
        dueAt,
        Math.max(pacedAt, maxDelay && head.priority <= 0 ? head.createdAt + maxDelay : 0),
      );
      if (readyAt > now) host.line.park(lane, (lane.layby ??= newStop()), 'limit', readyAt);
      return readyAt > now;
    },
    gather(call, now) {
      const head = call.jobs[0]!;
      let filled = shareOfCall(protocol, head);

      function drawOne(job: Job): boolean {
        const count = call.jobs.length + 1;
        const share = shareOfCall(protocol, job);
        const load = { requests: requestsFor(count), cost: call.cost + job.cost };
        const fits = count <= Math.min(sizeFor(head), sizeFor(job)) && filled + share <= 1;
        if (!fits || !lane.budgets.every((budget) => hasRoom(budget, load, job.priority, now)) || !host.admit(job))
          return false;
        Object.assign(call, load).jobs.push(job);
        host.run(job);
        filled += share;
        return true;
      }

      /** Draws the writes that wait for nothing but those already in the call. */
      function gatherChain(): void {
        const members = new Set(call.jobs);
        for (const member of members) {
          for (const next of ordering.followersOf(member)) {
            const isFree =
              next.lane === lane && next.phase === 'held' && next.holds === 1 && ordering.followsOnly(next, members);
            if (!isFree || !drawOne(next)) continue;
            members.add(next);
            call.inOrder = true;
          }
        }
      }

      // With batches given up, single calls count towards trying one again.
      if (sizing.size === 1) sizing.passed(1);
      else if (companyOf(head) + 1 >= threshold) {
        // A job that is turned away at the door leaves the lane, and the one behind it gets its chance.
        for (let next; (next = jobs.first()) && (drawOne(next) || jobs.first() !== next););
        if (canChain(head)) gatherChain();
      }
      lastPriority = head.priority;
      pacer.depart(now);
    },
    async pack(candidates, call) {
      const context = { inOrder: !!call.inOrder };
      const encoding = encodeWhatFits(protocol, host, candidates, context);
      const packed = await within(host, call.jobs[0]!, HOOK_TIMEOUT, 'encode', encoding).catch((error: unknown) => {
        // Nothing has been sent, so each can still go by itself.
        host.report(error);
        for (const { job } of candidates) job.maxBatchSize = 1;
      });
      const items = packed?.[1] ?? candidates.slice(0, 1).filter(({ job }) => !job.holds && host.admit(job));
      // Those left behind are charged when they go.
      call.requests = requestsFor(items.length);
      call.cost = items.reduce((sum, { job }) => sum + job.cost, 0);
      return {
        items,
        bulk: packed
          ? bulkCall(host, call, ...packed, (outcome) => unpack(protocol, sizing, host, context, items, outcome))
          : undefined,
      };
    },
  };
}
