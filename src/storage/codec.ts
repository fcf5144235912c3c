import type { Job } from '../queue/job.js';
import { addressOf } from '../request/address.js';
import { headOf, isStream, REQUEST_MEMBERS, toRequest, type Captured } from '../request/capture.js';
import { isCredential, splitCredentials } from '../request/credentials.js';
import { StorageError } from '../request/errors.js';
import { readBody } from '../request/read-body.js';
import { isSafeToRepeat, keyHeaderOf } from '../send/judge.js';
import type { Draft } from './draft.js';
import type { Body, Reply, RequestEntry } from './format.js';

const MAX_BODY_BYTES = 32 * 2 ** 20;
const MAX_REPLY_BYTES = 8 * 2 ** 20;
const REPLY_TIMEOUT = 10_000;
// Narrower than for headers: a query's `key` or `pageToken` is seldom a secret.
const QUERY_CREDENTIAL =
  /[?&]((access|auth|id|refresh|api|client|private)[-_]?(token|key|secret)|token|jwt|password)=/i;

function refuseToStore(job: Job, why: string, cause?: unknown): never {
  throw new StorageError(`it cannot be stored: ${why}`, headOf(job.request), cause);
}

function checkSize(job: Job, size: number): void {
  if (size > MAX_BODY_BYTES) refuseToStore(job, `its body has ${size} bytes, and the most is ${MAX_BODY_BYTES}`);
}

/** All of a new job but its body. Throws for a request that cannot be stored. */
export function entryFor(job: Job, tab: string): RequestEntry {
  const {
    request: { url, init = {} },
    route,
    user,
    key,
    createdAt,
  } = job;
  const [credentials, headers] = splitCredentials(init.headers, keyHeaderOf(job));
  const inQuery = QUERY_CREDENTIAL.exec(url)?.[1];
  if (isStream(init.body)) refuseToStore(job, 'its body is a stream, which can be read only once');
  if (inQuery) refuseToStore(job, `its URL holds the credential "${inQuery}"; let the rule's prepare add that`);
  if (credentials[0] && !route.prepare) {
    refuseToStore(
      job,
      `the "${credentials[0][0]}" header is never written to disk, and its rule has no prepare to supply it again`,
    );
  }
  const options = { ...job.options };
  try {
    if (options.meta !== undefined) options.meta = structuredClone(options.meta);
  } catch (error) {
    refuseToStore(job, 'its meta cannot be cloned', error);
  }
  const kept: RequestEntry['init'] = { headers };
  for (const name of [...REQUEST_MEMBERS, 'priority'] as const)
    if (name in init) Object.assign(kept, { [name]: init[name] });
  const needsPrepare = !!route.prepare;
  return {
    url,
    init: kept,
    size: 0,
    options,
    user,
    createdAt,
    key,
    isSafeToRepeat: isSafeToRepeat(job),
    needsPrepare,
    owner: tab,
    caller: tab,
  };
}

/** Text is ready at once. Anything else is stored as the bytes that fetch would send. */
export function bodyOf(job: Job): Body | undefined | Promise<Body | undefined> {
  const { carrier, init } = job.request;
  const text = init?.body as string | null | undefined;
  checkSize(job, text?.length ?? 0);
  if (!carrier) return text ?? undefined;
  return toRequest(job.request)
    .blob()
    .then((blob) => {
      checkSize(job, blob.size);
      return blob.size ? blob.arrayBuffer() : undefined;
    });
}

export function capturedFrom({ url, init }: RequestEntry, body?: Body): Captured {
  const method = init.method?.toUpperCase() ?? 'GET';
  return { ...addressOf(url), method, init: { ...init, headers: new Headers(init.headers), body }, carrier: undefined };
}

/** Reads a copy of a reply, and returns what puts it in a draft. */
export async function copyReply(response: Response, user: string | null): Promise<(draft: Draft) => Reply> {
  const { status, statusText } = response;
  const headers = [...(response.headers as Iterable<[string, string]>)].filter(([name]) => !isCredential(name));
  const body = await readBody(response.clone().body, MAX_REPLY_BYTES, AbortSignal.timeout(REPLY_TIMEOUT)).catch(
    () => undefined,
  );
  return (draft) => ({ status, statusText, headers, body: body && draft.pack(body, user) });
}

export async function readReply(draft: Draft, { body: ref, ...init }: Reply): Promise<Response> {
  // An opaque reply has no status that a `Response` can be built with.
  if (!init.status) return Response.error();
  if ([204, 205, 304].includes(init.status)) return new Response(null, init);
  const body = ref && (await draft.read(ref).catch(() => undefined));
  const missing = new StorageError('the body of this reply was too long, too slow or cut off, and was not stored');
  return new Response(body ?? new ReadableStream({ start: (stream) => stream.error(missing) }), init);
}
