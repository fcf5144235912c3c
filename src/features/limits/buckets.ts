import type { Feature } from '../../core/feature.js';
import type { Limit } from '../../core/limit.js';
import { limitMeter, type Ageing, type Arrival, type Count } from '../../core/window.js';
import { aPositive } from '../../utils/check.js';

export type BucketLimit = Limit & {
  /** Makes it a token bucket of this size, refilled at the limit's rate. `1` spaces evenly. Default: a sliding window. */
  burst?: number;
};

export interface BucketSettings {
  /** One limit, or several that all hold. Default: whatever the server turns out to allow. */
  limit?: BucketLimit | BucketLimit[] | false;
}

interface Bucket extends Count {
  /** Its level at the time of the last arrival. */
  level?: Arrival;
}

function tokenBucket({ per, requests, cost }: Limit): Ageing {
  const interval = per / (cost ?? requests!);

  const levelAt = ({ level: [time, units] = [0, 0] }: Bucket, now: number): number =>
    Math.max(0, units - Math.max(0, now - time) / interval);

  return {
    grain: 1,
    age(bucket: Bucket, now) {
      for (const [time, units] of bucket.arrivals.splice(0)) {
        // What has drained before the last arrival is spent, and cannot drain one that is reported late too.
        bucket.level = [Math.max(time, bucket.level?.[0] ?? 0), levelAt(bucket, time) + units];
        bucket.used -= units;
      }
      return bucket.used + levelAt(bucket, now);
    },
    freesAt: (_bucket, excess, _units, _room, now) => Math.ceil(now + excess * interval),
  };
}

const burstOf = ({ burst }: BucketLimit): number | undefined => burst;

/** Lets a limit be a token bucket, with `burst`. */
export const buckets: Feature<{ settings: BucketSettings }> = {
  name: 'buckets',
  checks: { limit: { burst: aPositive } },
  capacityOf: burstOf,
  setUp: () => ({
    plan: (plan) => ({
      ...plan,
      meters: plan.meters.map((meter, index) => {
        const limit = plan.limits[index];
        return limit && burstOf(limit) ? limitMeter(limit, index, tokenBucket(limit)) : meter;
      }),
    }),
  }),
};
