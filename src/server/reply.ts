import { FRAMES_TYPE, MAX_PIECE_BYTES, writeFrame, type ReplyFrame } from '../batch/frames.js';
import { isWriteMethod } from '../http/capture.js';
import type { Client } from './client.js';
import { createCookieJar } from './cookies.js';
import { piecesOf } from './pieces.js';

/** The reply to one call, which its items write to as they finish. */
export interface Reply {
  tell(frame: ReplyFrame): void;
  /** Resolves once the response has its place in the reply, with whether the item's chain may go on. */
  answer(item: number, request: Request, response: Response): Promise<boolean>;
  /** If much of the reply is unread, resolves when the client has caught up with what there is now. */
  backpressure(): Promise<void> | undefined;
  /** Fixes the headers, and so the cookies. */
  start(): Response;
  /** No more items will be answered. The reply ends when their bodies have. */
  end(): Promise<void>;
}

const HEADERS = {
  'content-type': FRAMES_TYPE,
  // Compression middleware and nginx would otherwise hold frames back until a buffer is full.
  'cache-control': 'no-store, no-transform',
  'x-accel-buffering': 'no',
  'x-content-type-options': 'nosniff',
};

const UNREAD_BYTES: QueuingStrategy<Uint8Array> = { highWaterMark: MAX_PIECE_BYTES, size: ({ length }) => length };

const NOT_FOR_SCRIPTS = /^(set-cookie2?|connection|keep-alive|transfer-encoding)$/;
const LATE_COOKIE = "it ran, but set a cookie after the reply had started. Name it in batchHandler's setsCookies";

/** Some apps compress whatever a request accepts, and a browser decodes nothing inside a reply. */
function decodedBody({ body, headers, url }: Response): ReadableStream<Uint8Array> | null {
  const encoding = headers.get('content-encoding') ?? 'identity';
  // A response with a URL came from `fetch`, which has decoded it.
  if (!body || url || encoding === 'identity') return body;
  return body.pipeThrough(new DecompressionStream(encoding.toLowerCase() as CompressionFormat));
}

export function createReply(call: Request, client: Client, onError: (error: unknown) => void): Reply {
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>({}, UNREAD_BYTES);
  const writer = writable.getWriter();
  const cookies = createCookieJar(call);
  const bodies: Promise<void>[] = [];
  let hasStarted = false;
  let lastWrite: Promise<void> | undefined;

  function write(frame: ReplyFrame, body?: Uint8Array[]): Promise<void> {
    return (lastWrite = writer.write(writeFrame(frame, body)).catch(client.leave));
  }
  writer.closed.catch(client.leave);

  /** Writes a response as fast as the client reads. `onPlaced` hears when its first frame is in line. */
  async function send(item: number, response: Response, onPlaced: (isSent: boolean) => void): Promise<void> {
    const { status, statusText } = response;
    const headers = Object.fromEntries([...response.headers].filter(([name]) => !NOT_FOR_SCRIPTS.test(name)));
    let frame: ReplyFrame = { item, kind: 'reply', status, statusText, headers };
    try {
      for await (const { bytes, more } of piecesOf(decodedBody(response), client)) {
        const written = write({ ...frame, more }, bytes);
        onPlaced(true);
        frame = { item, kind: 'body' };
        await written;
      }
    } catch (error) {
      if (!client.hasLeft()) onError(error);
      void write({ item, kind: 'error', reason: 'its body broke off' });
      onPlaced(false);
    }
  }

  return {
    tell: (frame) => void write(frame),
    async answer(item, request, response) {
      const given = response.headers.getSetCookie();
      const changesCookies = !given.every(cookies.isRenewal);
      if (hasStarted && changesCookies) {
        response.body?.cancel().catch(onError);
        void write({ item, kind: isWriteMethod(request.method) ? 'error' : 'alone', reason: LATE_COOKIE });
        return false;
      }
      if (!hasStarted) for (const cookie of given) cookies.add(cookie, request.url);
      const isSent = await new Promise<boolean>((onPlaced) => bodies.push(send(item, response, onPlaced)));
      // The items behind it have the old cookies, and must come again with the new.
      return isSent && response.ok && !changesCookies;
    },
    backpressure: () => (writer.desiredSize! < 0 ? lastWrite : undefined),
    start() {
      hasStarted = true;
      const headers = new Headers(HEADERS);
      for (const cookie of cookies.toSet) headers.append('set-cookie', cookie);
      return new Response(readable, { headers });
    },
    async end() {
      await Promise.allSettled(bodies);
      await writer.close().catch(client.leave);
    },
  };
}
