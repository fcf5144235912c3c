import type { Timer } from '../../core/clock.js';
import type { Feature } from '../../core/feature.js';
import { stateOf } from '../../core/lanes.js';
import { LONGEST_PAD } from '../../core/limit.js';
import type { Call, Meter } from '../../core/model.js';
import type { Port } from '../../core/port.js';
import { allowanceFor, noteRoundTrip, type RoundTrips } from './round-trips.js';

/** From `resourceTiming`: whether the browser has lately held back requests to a call's origin. */
export const IS_CONGESTED: Port<(call: Call) => boolean> = Symbol();

const RENEW_EVERY = 250;
/** After this long without a call, the next may need a new connection. */
const IDLE_CONNECTION = 30_000;
// How long a request without a reply is suspected of not having left the browser: if it is the only one, if there are
// several, and if the browser has reported congestion.
const LONE_HOLD = 2000;
const SHARED_HOLD = 10_000;
const REPORTED_HOLD = 60_000;

/**
 * Dates each slot by when its request reached the server, so that neither jitter nor slow replies cost a refusal or much
 * of the limit. Slots are renewed a second at a time, so those of a tab that has gone free themselves.
 */
export const padding: Feature = {
  name: 'padding',
  setUp(core) {
    const { clock, dispatcher, jobs } = core;
    /** The calls whose slots wait for their replies, each with for how long. */
    const awaited = new Map<Call, number>();
    let timer: Timer | undefined;

    const roundTripsOf = ({ lane }: Call): RoundTrips => stateOf(lane.budgets[0]!, meter) as RoundTrips;
    const isCongested = (call: Call): boolean => !!core.peer(IS_CONGESTED)?.(call);

    function setArrival(call: Call, arrivedBy: number, now: number): void {
      call.arrivedBy = arrivedBy;
      for (const budget of call.lane.budgets) {
        for (const each of budget.plan.meters) each.renew?.(stateOf(budget, each), call, now);
        dispatcher.wake(budget);
      }
    }

    function mayBeHeld(call: Call, now: number): boolean {
      const known = roundTripsOf(call);
      if (isCongested(call)) return now < call.sentAt + REPORTED_HOLD;
      // A slow route looks the same as one held request, and a slow server the same as a slow first connection.
      // The first replies after a hold look like those of a slow server too, and must not end the hold of the others.
      if (awaited.size > 1 && !allowanceFor(known, call.job.route.limits)) awaited.set(call, SHARED_HOLD);
      // A reply to a much later call shows that the browser is holding nothing back.
      return now < call.sentAt + awaited.get(call)! && known.answeredAt < call.sentAt + RENEW_EVERY;
    }

    function renewAll(now: number): void {
      timer = undefined;
      for (const call of awaited.keys()) {
        if (call.repliedAt || call.sentAt > now - RENEW_EVERY) continue;
        const isHeld = !call.sentAt || mayBeHeld(call, now);
        if (!isHeld) awaited.delete(call);
        setArrival(call, (isHeld ? now : call.sentAt) + LONGEST_PAD, now);
      }
      watch();
    }

    function watch(): void {
      if (awaited.size) timer ??= clock.after(RENEW_EVERY, () => dispatcher.inRound(renewAll));
    }

    function forget(call: Call): void {
      if (!awaited.delete(call) || awaited.size) return;
      clock.cancel(timer);
      timer = undefined;
    }

    // It holds nothing back. It hears of each call before the limits do, and tells them when the call arrived.
    const meter: Meter<RoundTrips> = {
      key: 'round trips',
      blockedBy: 'limit',
      initial: () => ({ trips: [], floor: 0, refusalRuns: 0, refusedAt: 0, warmAt: 0, answeredAt: 0 }),
      readyAt: () => 0,
      take(known, call, now) {
        if (!call.job.route.limits[0]) return;
        if (now > Math.max(known.answeredAt, known.warmAt) + IDLE_CONNECTION) known.warmAt = now + LONGEST_PAD;
        awaited.set(call, LONE_HOLD);
        // A call on its own has nothing to bunch with, and needs no timer unless it has not left two microtasks later.
        if (jobs.all.size > 1) watch();
        else
          void Promise.resolve()
            .then()
            .then(() => call.sentAt || watch());
      },
      observe(known, call, now) {
        forget(call);
        if (call.verdict && call.job.route.limits[0])
          call.arrivedBy = noteRoundTrip(known, call, isCongested(call), now);
      },
      usage: () => 0,
    };

    return {
      serverMeters: (isCapped) => (isCapped ? [meter] : []),
      onSend(_jobs, call) {
        if (!awaited.has(call) || isCongested(call)) return;
        const known = roundTripsOf(call);
        const allowance = allowanceFor(known, call.job.route.limits);
        if (!allowance || (!known.trips.length && call.sentAt < known.warmAt)) return;
        forget(call);
        dispatcher.inRound((now) => setArrival(call, Math.max(call.sentAt + allowance, known.warmAt), now));
      },
    };
  },
};
