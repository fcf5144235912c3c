import { StorageError } from '../../errors.js';
import { withoutQuery } from '../../http/address.js';
import { cloneOf } from '../../http/clone.js';
import { splitCredentials } from '../../http/credentials.js';
import { readBody } from '../../http/read-body.js';
import { canHaveBody, withOrigin } from '../../http/rebuild.js';
import { obtain } from '../../utils/maps.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Body } from '../log/format.js';
import type { Log } from '../log/log.js';
import type { Reply } from './entry.js';
import { withoutSecrets } from './requests.js';

const MAX_REPLY_BYTES = 8 * 2 ** 20;
const REPLY_TIMEOUT = 10_000;

/** All of a reply but its body and its credentials. Its own URL is as `prepare` left it, and may hold a secret. */
export function replyFor({ status, statusText, headers, url, redirected }: Response, calledUrl: string): Reply {
  const kept = splitCredentials(headers)[1];
  // A `Location` may be a signed URL.
  for (const header of kept) if (header[0].endsWith('location')) header[1] = withoutSecrets(header[1]);
  return { status, statusText, headers: kept, url: redirected ? withoutQuery(url) : calledUrl, redirected };
}

const bodies = new WeakMap<Response, Promise<ArrayBuffer | undefined>>();

/** Reads a copy, once. It gives nothing for a body that is too long or too slow, and rejects for one that is cut off. */
export const readReply = (response: Response): Promise<ArrayBuffer | undefined> =>
  obtain(bodies, response, async () => {
    if (!canHaveBody(response.status)) return undefined;
    const signal = AbortSignal.timeout(REPLY_TIMEOUT);
    return readBody(cloneOf(response).body, MAX_REPLY_BYTES, signal).catch((error: unknown) => {
      if (signal.aborted || error instanceof RangeError) return undefined;
      throw error;
    });
  });

function missingBody(): ReadableStream {
  const why = 'the body of this reply was too long, too slow, cut off or without room, and was not stored';
  return new ReadableStream({ start: (stream) => stream.error(new StorageError(why)) });
}

export function responseFrom(reply: Reply, body: Body | undefined): Response {
  const { status, statusText, headers, url = '', redirected = false } = reply;
  // An opaque reply has no status that a `Response` can be built with.
  if (!status) return Response.error();
  const content = canHaveBody(status) ? (body ?? missingBody()) : null;
  return withOrigin(new Response(content, { status, statusText, headers }), { url, redirected });
}

/** A stored reply with its body, or without if the disk fails. */
export const loadResponse = async (log: Pick<Log, 'transact'>, reply: Reply): Promise<Response> =>
  responseFrom(reply, await unwatched(log.transact((draft) => draft.read(reply.body))));
