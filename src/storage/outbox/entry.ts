import type { FailureReason } from '../../core/model.js';
import type { CoreRequestOptions } from '../../core/options.js';
import type { OrderOptions } from '../../features/ordering/writes.js';
import type { ReplaceOptions } from '../../features/replace.js';
import type { User } from '../../features/users.js';
import type { Draft } from '../log/draft.js';
import type { BodyRef } from '../log/format.js';

// Everything in this file is on users' disks. Any change but a new optional field takes a new version and a migration.

/** The prefix of an entry's key in the log. */
export const REQUEST = 'request:';

/** Stands in for a body that is still being read. If its tab dies first, the request fails as `'unreadable'`. */
export const PENDING_BODY: BodyRef = ['', 0];

type HeaderList = [string, string][];

/** A stored request. Its times are the device's, in epoch milliseconds. */
export interface Entry {
  url: string;
  /** Without credential headers. */
  init: Omit<RequestInit, 'headers' | 'body' | 'signal'> & { headers: HeaderList };
  /** The names of those. */
  omitted?: string[];
  body?: BodyRef;
  size: number;
  /** The temporary ids that it mentions. */
  needs?: string[];
  options: CoreRequestOptions & OrderOptions & ReplaceOptions;
  user: User;
  createdAt: number;
  /** For one with temporary ids that has come back with another's retry, the `createdAt` that it had at first. */
  calledAt?: number;
  /** The idempotency key that we gave it, which is also among its headers. */
  key?: string;
  isSafeToRepeat: boolean;
  needsPrepare: boolean;
  /** Its call itself said `persist: true`, so its body may hold a password. */
  allowsPassword?: boolean;
  /** What a tab needs to send it, with spaces between: a feature's name, and `RECONCILE`. */
  needsFeature?: string;
  /** The one tab that may send it, or run `onResult` for it. */
  owner?: string;
  /** The tab in which it was called, until that tab has learned the outcome. */
  caller?: string;
  /** How often it has come back from `failed()`, each time to the end of the order. */
  revivals?: number;
  attempts?: number;
  /** For `ticket.attempts`: refusals and outages count too. */
  timesSent?: number;
  /** The first attempt that may have reached the server. */
  firstSentAt?: number;
  isSending?: boolean;
  /** When the last attempt was over, or its tab was found to be gone. */
  attemptEndedAt?: number;
  /** An attempt that is over may have reached the server. */
  isUncertain?: boolean;
  /** What it depends on failed while it was on its way. It makes no further attempt. */
  isDoomed?: boolean;
  /** Set once it has an outcome. */
  endedAt?: number;
  reason?: FailureReason;
  /** The id of the request that it failed with, where no sequence says so. */
  cause?: string;
  /** On an entry with no outcome, it is the one that `resolve()` was given. */
  reply?: Reply;
  /** No `onResult` handler has heard the reply yet. */
  isUnhandled?: boolean;
}

export interface Reply {
  status: number;
  statusText: string;
  headers: HeaderList;
  url?: string;
  redirected?: boolean;
  /** Whether it is a success, which its status does not always tell. Earlier releases left it out. */
  isOk?: boolean;
  /** Missing if it was too long, too slow or cut off, or the disk had no room for it. */
  body?: BodyRef;
}

/**
 * Marks a write that must not simply be sent again, since `reconcile` or `resolve()` has the word. Earlier releases take
 * it for a feature that they lack, and leave the write alone.
 */
export const RECONCILE = 'reconcile';

export const needsOf = ({ needsFeature }: Entry): string[] => needsFeature?.split(' ') ?? [];

/** The entry's `needsFeature`, with or without that mark. */
export function markedNeeds(entry: Entry, isMarked: boolean): string | undefined {
  const others = needsOf(entry).filter((name) => name !== RECONCILE);
  return (isMarked ? [...others, RECONCILE] : others).join(' ') || undefined;
}

/** Whether the server has turned it down without running it. */
export const isRefusal = (status = 0): boolean => status >= 400 && status < 500 && status !== 408;

/** Whether an attempt may have had its effect, the one under way included. */
export const mayHaveRun = ({ isUncertain, firstSentAt, reply }: Entry): boolean =>
  !!isUncertain || (!!firstSentAt && !isRefusal(reply?.status));

export const methodOf = ({ init }: Entry): string => init.method?.toUpperCase() ?? 'GET';

/** Whether it has an outcome, and is not in `failed()`. */
export const isDone = (entry: Entry | undefined): boolean => !!entry?.endedAt && !entry.reason;

/** Whether it is there, and has no outcome yet. */
export const isPending = (entry: Entry | undefined): boolean => !!entry && !entry.endedAt;

/** Whether a tab that had adopted an aborted request has yet to say that it has stopped its attempt. */
export const isStillGoing = (entry: Entry | undefined): boolean => entry?.reason === 'aborted' && !!entry.isSending;

export const hasPendingBody = (entry: Entry | undefined): boolean => entry?.body?.[0] === PENDING_BODY[0];

export const entryIn = (draft: Draft, id: string): Entry | undefined => draft.get(REQUEST + id);

/** The current entries with these ids. */
export function* entriesIn(draft: Draft, ids: Iterable<string>): Generator<[string, Entry]> {
  for (const id of ids) {
    const entry = entryIn(draft, id);
    if (entry) yield [id, entry];
  }
}
