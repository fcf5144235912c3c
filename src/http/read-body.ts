/** Reads a whole body, and gives up as soon as it is longer than `maxBytes` or the signal aborts. */
export function readBody(
  body: ReadableStream<Uint8Array> | null,
  maxBytes: number,
  signal?: AbortSignal,
): Promise<ArrayBuffer> {
  // One buffer that doubles, since a list of one-byte chunks would take hundreds of times their size.
  let buffer = new Uint8Array();
  let size = 0;
  // The pipe ends only when its source has been cancelled, which for a cloned body waits for the other copy.
  return new Promise((resolve, reject) => {
    function write(chunk: Uint8Array, sink: WritableStreamDefaultController): void {
      const end = size + chunk.length;
      if (end > maxBytes) {
        reject(new RangeError(`the body is longer than ${maxBytes} bytes`));
        return sink.error();
      }
      if (end > buffer.length) {
        const full = buffer;
        buffer = new Uint8Array(Math.min(2 * end, maxBytes));
        buffer.set(full);
      }
      buffer.set(chunk, size);
      size = end;
    }
    const piped = body?.pipeTo(new WritableStream({ write, abort: reject }), { signal });
    Promise.resolve(piped).then(() => resolve(buffer.buffer.slice(0, size)), reject);
  });
}

/** The same for a request, which in Firefox has no `body`. */
export const readRequest = async (request: Request, maxBytes: number): Promise<ArrayBuffer> =>
  readBody(request.body ?? (await request.blob()).stream(), maxBytes);
