import type { Core } from '../../core/feature.js';
import type { Job } from '../../core/model.js';
import { addressOf, placeOf, placesOf } from '../../http/address.js';
import { addTo, deleteFrom } from '../../utils/maps.js';
import { orderingOf } from '../../features/ordering/ordering.js';
import { knownPartOf, mentionsIn, replaceInUrl, type Lookup } from './mentions.js';

/** The jobs that mention temporary ids: what each needs, and its place in the order of writes. */
export interface Needs {
  /** The ids that it needs, and that have no real one yet. */
  unresolvedIn(job: Job): readonly string[];
  set(job: Job, needs: readonly string[]): void;
  delete(job: Job): void;
  /** Whether this URL may be another spelling of one that has a temporary id, or lie below it. */
  mayName(url: string): boolean;
  /** There is news of this id. Brings the order of the jobs that need it up to date, and returns them. */
  update(temporary: string): Job[];
}

const NONE: readonly string[] = [];

const collectionOf = ({ request }: Job): string => placeOf(addressOf(knownPartOf(request.url)));

export function createNeeds(core: Core, lookUpFor: (job: Job) => Lookup): Needs {
  const needs = new Map<Job, readonly string[]>();
  const byId = new Map<string, Set<Job>>();
  const byCollection = new Map<string, Set<Job>>();
  const urls = new WeakMap<Job, string>();

  /** Until its id is known, any later write to the collection may be to the same thing. */
  function relist(job: Job): void {
    if (job.outcome || !mentionsIn(job.request.url).length) return;
    const url = knownPartOf(replaceInUrl(job.request.url, lookUpFor(job)));
    if (urls.get(job) === url) return;
    urls.set(job, url);
    orderingOf(core)?.relist(job, addressOf(url));
  }

  function remove(job: Job): void {
    for (const temporary of needs.get(job) ?? NONE) deleteFrom(byId, temporary, job);
    if (needs.delete(job)) deleteFrom(byCollection, collectionOf(job), job);
  }

  return {
    unresolvedIn: (job) => needs.get(job)?.filter((temporary) => lookUpFor(job)(temporary) === undefined) ?? NONE,
    delete: remove,
    set(job, ids) {
      remove(job);
      if (!ids.length || job.outcome) return;
      needs.set(job, ids);
      for (const temporary of ids) addTo(byId, temporary, job);
      addTo(byCollection, collectionOf(job), job);
      relist(job);
    },
    mayName: (url) => byCollection.size > 0 && placesOf(addressOf(url)).some((place) => byCollection.has(place)),
    update(temporary) {
      const affected = [...(byId.get(temporary) ?? [])];
      affected.forEach(relist);
      return affected;
    },
  };
}
