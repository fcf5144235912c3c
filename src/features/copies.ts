import type { Clock } from '../core/clock.js';
import type { Result } from '../core/model.js';
import { withAbortReason } from '../http/abort-reason.js';
import { cloneOf } from '../http/clone.js';
import { hasBody, withBody } from '../http/rebuild.js';
import { orUndefined } from '../utils/or-undefined.js';
import { relay } from './relay.js';

/** A body of unknown length that takes longer than this may never end. */
const LONGEST_BODY = 3000;
/** Copies share a blob's bytes, but each read of one is a trip to another process. Up to this size, copying is cheaper. */
const SMALL_BODY = 16_384;

async function readWhole(body: ReadableStream, signal: AbortSignal): Promise<BodyInit> {
  const blob = await new Response(body.pipeThrough(new TransformStream(), { signal })).blob();
  return blob.size > SMALL_BODY ? blob : blob.arrayBuffer();
}

/**
 * Makes copies of a result. A reply is read whole first, so that they owe nothing to its own caller's pace or signal.
 * There are none of a stream, of a body that breaks off, or once `stop` has aborted.
 */
export async function copierOf(
  clock: Clock,
  result: Result,
  stop: AbortController,
): Promise<(() => Result) | undefined> {
  if (result.kind !== 'reply') return () => result;
  const { headers } = result.response;
  if (/event-stream|ndjson/i.test(`${headers.get('content-type')}`)) return undefined;
  const timer = headers.has('content-length') ? undefined : clock.after(LONGEST_BODY, () => stop.abort());
  try {
    const source = cloneOf(result.response);
    const body = hasBody(source) && (await readWhole(source.body!, stop.signal));
    const copy = (): Result => ({ kind: 'reply', response: body ? withBody(result.response, body) : cloneOf(source) });
    // A status that no `Response` can be made with throws here.
    copy();
    return copy;
  } catch {
    return undefined;
  } finally {
    clock.cancel(timer);
  }
}

/** The same reply, with a body that fails if the signal aborts while it arrives. Its clones are left alone. */
export function abortable(response: Response, signal: AbortSignal, onCancel: () => void): Response {
  const source = response.body;
  if (!(source instanceof ReadableStream) || source.locked || !orUndefined(() => withBody(response, '')))
    return response;
  const { body, ended, fail } = relay(source, onCancel);
  const failed = new AbortController();

  function onAbort(): void {
    failed.abort(signal.reason);
    fail(signal.reason);
  }

  if (signal.aborted) onAbort();
  else signal.addEventListener('abort', onAbort);
  void ended.then(() => signal.removeEventListener('abort', onAbort));
  return withAbortReason(withBody(response, body), failed.signal);
}
