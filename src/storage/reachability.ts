import type { Timer } from '../queue/clock.js';
import type { Host } from '../queue/host.js';
import type { Job } from '../queue/job.js';
import { obtain } from '../request/maps.js';

export interface Reachability {
  /** Finds out, after a network error, whether the job's origin answers at all. */
  check(job: Job): Promise<boolean>;
  /** Probes every origin that is down. */
  probeNow(): void;
}

interface Origin {
  /** A URL of its API. */
  url: string;
  downSince: number;
  /** It has answered although the browser says that it is offline. */
  isConfirmed: boolean;
  probing?: Promise<boolean>;
  timer?: Timer;
}

const PROBE_TIMEOUT = 5000;
const SHORTEST_GAP = 500;
const LONGEST_GAP = 15_000;

/** Holds stored requests while their origin cannot be reached. */
export function createReachability(host: Host, signal: AbortSignal): Reachability {
  const { clock } = host;
  const origins = new Map<string, Origin>();
  const originOf = ({ request }: Job): Origin =>
    obtain(origins, request.origin!, () => ({ url: request.url.split('?')[0]!, downSince: 0, isConfirmed: false }));

  async function ask(url: string | URL, mode: RequestMode): Promise<unknown> {
    return host.fetch(url, {
      method: 'HEAD',
      mode,
      cache: 'no-store',
      credentials: 'omit',
      signal: AbortSignal.timeout(PROBE_TIMEOUT),
    });
  }

  function learn(origin: Origin, isUp: boolean): boolean {
    const now = clock.now();
    clock.cancel(origin.timer);
    origin.probing = origin.timer = undefined;
    origin.isConfirmed = isUp;
    origin.downSince = isUp ? 0 : origin.downSince || now;
    if (isUp) host.releaseAll('offline');
    else if (!host.isClosed) {
      const gap = Math.min(Math.max((now - origin.downSince) / 60, SHORTEST_GAP), LONGEST_GAP);
      origin.timer = clock.at(now + gap, () => {
        // With nothing left to send, the next request starts the probing again.
        origin.timer = undefined;
        if (host.holds.get('offline')?.size) void probe(origin);
      });
    }
    return isUp;
  }

  function probe(origin: Origin): Promise<boolean> {
    const probing: Promise<boolean> = ask(new URL('/', origin.url).href, 'no-cors')
      // A server with a Cross-Origin-Resource-Policy fails every no-cors request, and its API still answers.
      .catch(() => ask(origin.url, 'cors'))
      .then(
        () => learn(origin, true),
        () => origin.probing === probing && learn(origin, false),
      );
    return (origin.probing = probing);
  }

  function probeNow(): void {
    for (const origin of origins.values()) {
      if (!origin.downSince) continue;
      // A network that has just come up may need a moment, so the probes start out quick again.
      origin.downSince = clock.now();
      void probe(origin);
    }
  }

  host.hooks.admit.push((job) => {
    if (!job.keeper) return;
    const origin = originOf(job);
    // The browser's word is only a hint, so it starts a probe and settles nothing.
    if (globalThis.navigator?.onLine === false && !origin.isConfirmed) origin.downSince ||= clock.now();
    if (!origin.downSince) return;
    host.hold(job, 'offline');
    if (!origin.probing && !origin.timer) void probe(origin);
  });

  globalThis.addEventListener?.('online', probeNow, { signal });
  globalThis.addEventListener?.('offline', () => origins.forEach((origin) => (origin.isConfirmed = false)), { signal });

  return {
    probeNow,
    check(job) {
      const origin = originOf(job);
      return origin.probing ?? probe(origin);
    },
  };
}
