import { unwatched } from '../utils/unwatched.js';

export type Body = ReadableStream<Uint8Array>;
export type Reader = ReadableStreamDefaultReader<Uint8Array>;

/** A body that is handed on, and watched. */
export interface Relay {
  body: Body;
  /** Resolves once the network is done with it: ended, failed or cancelled. */
  ended: Promise<void>;
  /** Fails the body, with what is still unread of it, and cancels its source. */
  fail(this: void, reason: unknown): void;
}

/** Enough for a whole reply of a language model, which then ends whether or not anybody reads it. */
const READ_AHEAD = 2 ** 20;

export const pullFrom =
  (reader: Reader, signal?: AbortSignal) =>
  async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const { done, value } = await reader.read();
    // As with fetch, an abort also stops what has arrived and is still unread.
    signal?.throwIfAborted();
    if (done) controller.close();
    else controller.enqueue(value);
  };

/** `onCancel` should cut the call off, since Firefox keeps the connection of a body that is only cancelled. */
export function relay(source: Body, onCancel: () => void): Relay {
  const reader = source.getReader();
  let out: ReadableStreamDefaultController<Uint8Array> | undefined;

  function cancel(reason: unknown): void {
    void unwatched(reader.cancel(reason));
    onCancel();
  }

  return {
    body: new ReadableStream<Uint8Array>(
      { start: (controller) => void (out = controller), pull: pullFrom(reader), cancel },
      new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD }),
    ),
    ended: unwatched(reader.closed),
    fail(reason) {
      out?.error(reason);
      cancel(reason);
    },
  };
}
