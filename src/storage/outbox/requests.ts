import type { Job } from '../../core/model.js';
import { isSafeToRepeat, keyHeaderOf, type KeySettings } from '../../core/safety.js';
import { StorageError } from '../../errors.js';
import type { PrepareSettings } from '../../features/prepare.js';
import { givenKeyOf } from '../../features/retries/idempotency-keys.js';
import { userOf } from '../../features/users.js';
import { addressOf, withoutQuery } from '../../http/address.js';
import { headOf, isStream, REQUEST_MEMBERS, type Captured } from '../../http/capture.js';
import { toRequest } from '../../http/changes.js';
import { credentialIn, hasPassword, splitCredentials } from '../../http/credentials.js';
import { withReadableForm } from '../../http/form.js';
import { readRequest } from '../../http/read-body.js';
import { isTracing } from '../../http/tracing.js';
import { plainCopy } from '../../utils/plain-copy.js';
import type { Body } from '../log/format.js';
import { methodOf, type Entry } from './entry.js';

const MAX_BODY_BYTES = 32 * 2 ** 20;
const KEPT_MEMBERS = new Set<string>([...REQUEST_MEMBERS, 'priority']);

export function refuseToStore(request: Captured, why: string, cause?: unknown): never {
  throw new StorageError(`it cannot be stored: ${why}`, headOf(request), cause);
}

const refuseSize = (request: Captured, size: number | string): never =>
  refuseToStore(request, `its body has ${size} bytes, and the most is ${MAX_BODY_BYTES}`);

/** The least that a body comes to, as far as that is known without reading it. */
function leastSizeOf(body: unknown): number {
  if (typeof body === 'string') return body.length;
  if (body instanceof FormData) return [...body.values()].reduce((sum, part) => sum + leastSizeOf(part), 0);
  return (body as Blob | undefined)?.size ?? (body as ArrayBuffer | undefined)?.byteLength ?? 0;
}

/** Throws if the body cannot be stored. `given` is the body as the caller passed it. */
export function checkBody(request: Captured, given: unknown): void {
  if (isStream(given)) refuseToStore(request, 'its body is a stream, which can be read only once');
  const size = leastSizeOf(given);
  if (size > MAX_BODY_BYTES) refuseSize(request, size);
}

/** Throws if the body, as far as it has been read, holds a password that the entry's call did not insist on storing. */
export function refusePassword(request: Captured, { allowsPassword }: Entry): Captured {
  const body = bodyOf(request);
  if (allowsPassword || !body || !hasPassword(body, request.init!.headers?.get('content-type') ?? '')) return request;
  refuseToStore(
    request,
    'its body holds a password; give the call persist: false, or persist: true to store it anyway',
  );
}

/** A URL that goes on the disk only for the record, without a query that holds a credential. */
export const withoutSecrets = (url: string): string => (credentialIn(url) ? withoutQuery(url) : url);

/** All of a new job but its body. Throws if it cannot be stored. */
export function entryFor(job: Job<PrepareSettings & KeySettings>, tab: string): Entry {
  const { request } = job;
  const options = { ...job.options };
  const { url, init = {} } = request;
  // A trace is over by the time that a later page sends the write, and some of its headers look like credentials.
  const untraced = [...(init.headers ?? [])].filter(([name]) => !isTracing(name));
  const [credentials, headers] = splitCredentials(untraced, keyHeaderOf(job));
  const [omitted] = credentials[0] ?? [];
  const inQuery = credentialIn(url);
  const needsPrepare = !!job.route.settings.prepare;
  if (inQuery) refuseToStore(request, `its URL holds the credential "${inQuery}"; let the rule's prepare add that`);
  if (omitted && !needsPrepare) {
    const why = `the "${omitted}" header is never written to disk, and its rule has no prepare to supply it again`;
    refuseToStore(request, why);
  }
  try {
    if (options.meta !== undefined) options.meta = plainCopy(options.meta);
  } catch (error) {
    refuseToStore(request, 'its meta cannot be cloned', error);
  }

  const kept: Entry['init'] & Record<string, unknown> = { headers };
  for (const name in init) if (KEPT_MEMBERS.has(name)) kept[name] = init[name as keyof typeof init];
  if (kept.referrer) kept.referrer = withoutSecrets(kept.referrer);
  const key = givenKeyOf(job);
  const entry: Entry = {
    url,
    init: kept,
    size: 0,
    options,
    user: userOf(job),
    createdAt: Date.now(),
    key,
    isSafeToRepeat: isSafeToRepeat(job, headers),
    needsPrepare,
    owner: tab,
    caller: tab,
  };
  if (omitted) entry.omitted = credentials.map(([name]) => name);
  return entry;
}

/** The body of a request that has no carrier: text, or the bytes that fetch would send. */
export const bodyOf = ({ init }: Captured): Body | undefined => (init?.body ?? undefined) as Body | undefined;

export const withBody = (request: Captured, body: Body | undefined): Captured => ({
  ...request,
  init: { ...request.init, body },
  carrier: undefined,
});

/** The request with its body in place of its carrier, if that takes no reading. Then it survives an immediate reload. */
export function withBodyAtHand(request: Captured): Captured {
  // This is our own copy, so a view has its whole buffer to itself.
  const body = request.style?.given?.body;
  if (body instanceof URLSearchParams) return withBody(request, `${body}`);
  const bytes = ArrayBuffer.isView(body) ? body.buffer : body;
  return bytes instanceof ArrayBuffer ? withBody(request, bytes) : request;
}

/** The request with its body read out of its carrier, so that what is sent is what is stored. */
export async function withBodyRead(request: Captured, given: unknown): Promise<Captured> {
  if (!request.carrier) return request;
  const reading = readRequest(toRequest(withReadableForm(request, given)), MAX_BODY_BYTES);
  const bytes = await reading.catch((error: unknown) => {
    if (error instanceof RangeError) refuseSize(request, 'too many');
    throw error;
  });
  return withBody(request, bytes.byteLength ? bytes : undefined);
}

export const requestFrom = (entry: Entry, body?: Body): Captured => ({
  ...addressOf(entry.url),
  method: methodOf(entry),
  init: { ...entry.init, headers: new Headers(entry.init.headers), body },
  carrier: undefined,
});
