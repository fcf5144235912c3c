// What fails with a stored create, and comes back with its retry: the requests that need its id, and the later edits of
// their URLs. If those went ahead, the retry would put an older edit over a newer.
import type { Job } from '../../core/model.js';
import type { User } from '../../features/users.js';
import { isEdit } from '../../http/capture.js';
import { isDone, type Entry } from '../outbox/entry.js';
import type { Outbox } from '../outbox/shared.js';

export interface StoredLinks {
  /** The id of the stored or failed request, of any tab, that creates this temporary id. */
  createOf(temporary: string): string | undefined;
  /** The ids of those that mention it. */
  dependentsOf(temporary: string, user: User): string[];
}

export const createsOf = (request: Job | Entry | undefined): string | undefined =>
  (request?.options as { creates?: string | false } | undefined)?.creates || undefined;

export function linkStoredRequests({ entries, extend }: Outbox): StoredLinks {
  const creates = new Map<string | undefined, string>();

  const dependentsOf = (temporary: string, user: User): string[] => [...entries.idsIn(user, 'link', temporary)];
  const editLinkOf = (entry: Entry): string[] => (isEdit(entry.init?.method) ? [entries.resourceOf(entry)] : []);

  /** Whether it has failed, or is about to, for want of an id that a create's retry may yet bring. */
  const awaitsRetry = ({ needs, reason }: Entry): boolean =>
    !!needs?.some((temporary) => {
      const create = entries.all.get(creates.get(temporary) ?? '');
      return reason ? create && reason === 'dependency-failed' : create?.reason;
    });

  extend({
    linksOf: (entry) => [...(entry.needs ?? []), ...editLinkOf(entry)],
    linksBrokenBy(entry) {
      const created = entry.reason && createsOf(entry);
      return [...(created ? [created] : []), ...(awaitsRetry(entry) ? editLinkOf(entry) : [])];
    },
  });

  entries.watch((id, entry, previous) => {
    const created = createsOf(entry ?? previous);
    if (!created) return;
    // One that was answered and is not in `failed()` stays only for its reply.
    if (entry && !isDone(entry)) creates.set(created, id);
    else if (creates.get(created) === id) creates.delete(created);
    if (!entry || entry.reason !== previous?.reason)
      dependentsOf(created, (entry ?? previous)!.user).forEach(entries.regroup);
  });

  return { createOf: (temporary) => creates.get(temporary), dependentsOf };
}
