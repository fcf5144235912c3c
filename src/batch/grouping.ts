import type { Job } from '../core/model.js';
import { hasKey, isSafeToRepeat, isWrite } from '../core/safety.js';
import type { TimeoutOptions } from '../features/timeouts.js';
import { userOf } from '../features/users.js';
import { collectionOf } from '../http/address.js';
import { headOf, isStream, type Captured } from '../http/capture.js';
import type { BatchProtocol } from './protocol.js';

type HeaderList = [name: string, value: string][];

/**
 * The headers that say who makes a call, and which a gateway checks before any item is read. The pattern is narrow,
 * since a service may look for any other in the item alone, as Graph does for `workbook-session-id`.
 */
const AUTHENTICATES =
  /authorization$|^(cookie|dpop|(x-)?(auth|token|jwt))$|(api|access|subscription|functions)-?key$|(auth|access|api|id|private|security|session|verification)-?token$|[cx]srf|requestdigest|signature/;

const authenticates = ([name]: HeaderList[number]): boolean => AUTHENTICATES.test(name);

export const headersThatStay = ({ init }: Captured): HeaderList =>
  [...(init?.headers ?? [])].filter((header) => !authenticates(header));

/** What moves from the items to the bulk call, and so must be the same for all of them. */
export function sharedInit({ init }: Captured): RequestInit & { headers: HeaderList } {
  const { credentials = 'same-origin', mode = 'cors', referrer = 'about:client', referrerPolicy = '' } = init ?? {};
  return { headers: [...(init?.headers ?? [])].filter(authenticates), credentials, mode, referrer, referrerPolicy };
}

/** These options are about one trip to the server, which an item of a batch does not have. */
function needsOwnTrip({ init }: Captured): boolean {
  const { body, cache = 'default', integrity, keepalive, mode, redirect = 'follow' } = init ?? {};
  return (
    !!integrity ||
    !!keepalive ||
    isStream(body) ||
    mode === 'no-cors' ||
    redirect !== 'follow' ||
    /cached|force/.test(cache)
  );
}

/**
 * A bulk call can be slow or lost as a whole. So a read is not tied to a write, and a write that cannot be repeated is
 * tied only to its like: a payment must not time out with an export.
 */
export function kindOf(job: Job): string {
  if (!isWrite(job)) return 'read';
  return isSafeToRepeat(job) ? 'write' : `${job.request.method} ${collectionOf(job.request)}`;
}

/** Equal for jobs that may share a call; none for one that may not be batched. */
export function groupOf(
  protocol: BatchProtocol,
  job: Job<object, TimeoutOptions>,
  request = job.request,
): string | undefined {
  if (job.task || needsOwnTrip(request)) return undefined;
  // A read is sent again when its item is redirected or sets a cookie too late, which a link that works once cannot bear.
  if (isWrite(job) ? !protocol.carriesHeaders && hasKey(job) : !isSafeToRepeat(job)) return undefined;
  const { url, method, init } = request;
  const { body } = headOf(request);
  // An empty text gets the content type that the real one will have.
  const head = new Request(
    url,
    init && { method, headers: init.headers, cache: init.cache, body: body === undefined ? null : '' },
  );
  if (!protocol.match({ url: head.url, method: head.method, headers: head.headers, body })) return undefined;
  return JSON.stringify([userOf(job), job.options.attemptTimeout, sharedInit(request), protocol.group?.(head)]);
}
