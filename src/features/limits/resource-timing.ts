import type { Feature } from '../../core/feature.js';
import { IS_CONGESTED, padding } from './padding.js';

/** A request that takes longer to leave has waited for a connection. */
const HELD = 100;
const MEMORY = 10_000;

/**
 * Over HTTP/1.1 the browser holds back what does not fit on six connections, and a slow reply may then be a late send.
 * It tells afterwards when each request really left, and while it is holding any, slots wait for their replies.
 */
export const resourceTiming: Feature = {
  name: 'resourceTiming',
  includes: [padding],
  setUp({ clock, provide }) {
    /** When the browser last held back a request to each origin, ours or not. */
    const heldAt = new Map<string | undefined, number>();
    let observer: PerformanceObserver | undefined;

    function hear({ name, startTime, requestStart, connectEnd, domainLookupStart }: PerformanceResourceTiming): void {
      // Another origin's `requestStart` is 0 unless it sends `Timing-Allow-Origin`.
      const waited = requestStart - startTime - (connectEnd - domainLookupStart);
      if (waited > HELD) heldAt.set(new URL(name).origin, clock.now());
    }

    provide(IS_CONGESTED, ({ job, sentAt }) => (heldAt.get(job.request.origin) ?? -Infinity) > sentAt - MEMORY);

    return {
      onSend(_jobs, { job }) {
        if (observer || !globalThis.document || !job.route.limits[0]) return;
        observer = new PerformanceObserver((list) => (list.getEntries() as PerformanceResourceTiming[]).forEach(hear));
        observer.observe({ type: 'resource' });
      },
      onClose: () => observer?.disconnect(),
    };
  },
};
