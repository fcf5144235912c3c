import type { Job } from '../core/model.js';
import type { Ordering } from '../features/ordering/ordering.js';

/** Jobs of one call that must run one after another. */
export type Chain = Set<Job>;

/** Draws into a call the writes that wait only for this chain, for as long as `draw` takes them. */
export function extendChain(ordering: Ordering, chain: Chain, draw: (job: Job) => boolean): void {
  for (const member of chain) {
    for (const next of ordering.followersOf(member)) {
      const isHeldOnlyForOrder = next.lane === member.lane && next.phase === 'held' && next.holds.length === 1;
      if (isHeldOnlyForOrder && ordering.followsOnly(next, chain) && draw(next)) chain.add(next);
    }
  }
}

/** Gives the jobs of each chain the same number. A job that nothing follows has none. */
export const numberChains = (chains: Chain[]): Map<Job, number> =>
  new Map(chains.flatMap((chain, number) => (chain.size > 1 ? [...chain].map((job) => [job, number]) : [])));
