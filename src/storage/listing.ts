import { toRequest } from '../request/capture.js';
import { randomId } from '../request/random.js';
import { capturedFrom, readReply } from './codec.js';
import type { Draft } from './draft.js';
import { REQUEST, type RequestEntry } from './format.js';
import { remove } from './settle.js';
import { entriesWhere, entryOf, type Shelf } from './shelf.js';
import type { FailedRequest, Outbox } from './types.js';

/** A failed entry as if it had just been called. With no owner, any tab that can send it will adopt it. */
function renewed(entry: RequestEntry, now: number): RequestEntry {
  const {
    endedAt: _a,
    reason,
    reply: _b,
    isUnhandled: _c,
    owner: _d,
    caller: _e,
    attempts: _f,
    firstSentAt: _g,
    ...kept
  } = entry;
  const fresh = {
    ...kept,
    createdAt: now,
    isSending: false,
    isUncertain: reason !== 'rejected' && !!entry.firstSentAt,
  };
  if (reason !== 'rejected' || !entry.key) return fresh;
  // The server would answer the old key with the old refusal.
  const key = entry.key.replace(/[\da-f-]+/, randomId());
  const headers = entry.init.headers.map(([name, value]): [string, string] => [
    name,
    value === entry.key ? key : value,
  ]);
  return { ...fresh, key, init: { ...entry.init, headers } };
}

export function createListing(shelf: Shelf): Pick<Outbox, 'stored' | 'failed' | 'clear'> {
  const { host, log } = shelf;

  function retry(draft: Draft, id: string): void {
    const failed = entryOf(draft, id);
    if (!failed?.reason) return;
    const { sequence } = failed.options;
    const isDependent = ({ user, options, reason }: RequestEntry): boolean =>
      reason === 'dependency-failed' && user === failed.user && options.sequence === sequence;
    for (const [key, entry] of new Map([[id, failed], ...(sequence ? entriesWhere(shelf, draft, isDependent) : [])])) {
      draft.set(REQUEST + key);
      draft.set(REQUEST + key, renewed(entry, host.clock.now()));
    }
  }

  async function describe(draft: Draft, id: string, entry: RequestEntry): Promise<FailedRequest> {
    const { reason, reply } = entry;
    const [body, response] = await Promise.all([
      entry.body && draft.read(entry.body).catch(() => undefined),
      reply && readReply(draft, reply),
    ]);
    let request: Request | undefined;
    return {
      id,
      meta: entry.options?.meta,
      get request(): Request {
        return (request ??= toRequest(capturedFrom(entry, body)));
      },
      discard: () => log.transact((later) => remove(shelf, later, id), true),
      ...(reason && { reason, response, retry: () => log.transact((later) => retry(later, id), true) }),
    } as FailedRequest;
  }

  async function list(test: (entry: RequestEntry) => unknown): Promise<FailedRequest[]> {
    await shelf.written;
    return log.transact((draft) => {
      const user = host.user();
      const entries = entriesWhere(shelf, draft, (entry) => entry.user === user && test(entry));
      return Promise.all(Array.from(entries, ([id, entry]) => describe(draft, id, entry)));
    });
  }

  return {
    stored: () => list((entry) => !entry.endedAt),
    failed: () => list((entry) => entry.reason),
    async clear(user) {
      await shelf.written;
      await log.transact((draft) => {
        for (const [id] of entriesWhere(shelf, draft, (entry) => entry.user === user)) draft.set(REQUEST + id);
        draft.shouldScrub = true;
      }, true);
    },
  };
}
