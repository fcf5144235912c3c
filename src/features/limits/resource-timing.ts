import type { Feature } from '../../core/feature.js';
import { obtain } from '../../utils/maps.js';
import { CONGESTED_FLOOR, limitsOf, padding } from './padding.js';
import { floorOf, recordTrip } from './round-trips.js';

interface Origin {
  /** When the browser last held one of its requests back, ours or not. */
  heldAt: number;
  /** The URLs of our calls that the browser has not reported yet. */
  sent: Set<string>;
  /** How long ours were on the wire. */
  trips: number[];
}

/** A request that takes longer to leave has waited for a connection. */
const HELD = 100;
const MEMORY = 10_000;
const MOST_UNREPORTED = 500;

/**
 * Over HTTP/1.1 the browser holds back what does not fit on six connections, and a slow reply may then be a late send.
 * It tells afterwards when each request really left, and while it is holding any, slots wait for their replies.
 */
export const resourceTiming: Feature = {
  name: 'resourceTiming',
  includes: [padding],
  setUp({ clock, provide }) {
    const origins = new Map<string | undefined, Origin>();
    let observer: PerformanceObserver | undefined;

    function hear(timing: PerformanceResourceTiming): void {
      const { name, startTime, requestStart, responseStart, connectEnd, domainLookupStart } = timing;
      const origin = origins.get(new URL(name).origin);
      // Another origin's times are hidden unless it sends `Timing-Allow-Origin`.
      if (!origin || !requestStart) return;
      if (requestStart - startTime - (connectEnd - domainLookupStart) > HELD) origin.heldAt = clock.now();
      if (origin.sent.delete(name)) recordTrip(origin.trips, Math.floor(responseStart - requestStart));
    }

    provide(CONGESTED_FLOOR, ({ job, sentAt }) => {
      const origin = origins.get(job.request.origin);
      return origin && origin.heldAt > sentAt - MEMORY ? floorOf(origin.trips) : undefined;
    });

    return {
      onSend(_jobs, call) {
        const { request } = call.job;
        if (!globalThis.document || !limitsOf(call.job)[0]) return;
        const { sent } = obtain(origins, request.origin, () => ({ heldAt: 0, sent: new Set<string>(), trips: [] }));
        if (sent.add(request.url).size > MOST_UNREPORTED) sent.clear();
        if (observer) return;
        observer = new PerformanceObserver((list) => (list.getEntries() as PerformanceResourceTiming[]).forEach(hear));
        observer.observe({ type: 'resource' });
      },
      onClose: () => observer?.disconnect(),
    };
  },
};
