import { unwatched } from '../../utils/unwatched.js';

type Body = ReadableStream<Uint8Array>;
type Reader = ReadableStreamDefaultReader<Uint8Array>;

/** Enough for a whole reply of a language model, which then ends whether or not anybody reads it. */
const READ_AHEAD = 2 ** 20;

const dropped = /* @__PURE__ */ new FinalizationRegistry<Reader>((reader) => void unwatched(reader.cancel()));

function relayOf(reader: Reader, signal?: AbortSignal): UnderlyingDefaultSource<Uint8Array> {
  return {
    async pull(controller) {
      const { done, value } = await reader.read();
      // As with fetch, an abort also stops what has arrived and is still unread.
      signal?.throwIfAborted();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: (reason) => reader.cancel(reason),
  };
}

/** The same bytes, and a promise that resolves once the network is done with them: ended, failed or cancelled. */
export function watchEnd(source: Body, wire: AbortController): { body: Body; ended: Promise<void> } {
  const reader = source.getReader();
  // Firefox keeps the connection of a body that is only cancelled, and the server would go on counting it.
  const cancel = (reason: unknown): Promise<void> => reader.cancel(reason).finally(() => wire.abort());
  const body = new ReadableStream(
    { ...relayOf(reader), cancel },
    new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD }),
  );
  return { body, ended: unwatched(reader.closed) };
}

/** The same bytes, in a stream that only its reader keeps alive. If it is collected, the source is cancelled. */
export function cancelIfDropped(source: Body, signal: AbortSignal): Body {
  const reader = source.getReader();
  const relay = relayOf(reader, signal);
  // Not the stream itself: Chromium collects that object while `text()` still reads what is behind it.
  dropped.register(relay.pull!, reader);
  // A read that is made ahead of need would keep it alive.
  return new ReadableStream(relay, { highWaterMark: 0 });
}
