/** Reads a whole body, and gives up as soon as it is longer than `maxBytes` or the signal aborts. */
export function readBody(
  body: ReadableStream<Uint8Array> | null,
  maxBytes: number,
  signal?: AbortSignal,
): Promise<ArrayBuffer> {
  let bytes = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, next): void {
      bytes += chunk.length;
      if (bytes > maxBytes) throw new RangeError(`the body is longer than ${maxBytes} bytes`);
      next.enqueue(chunk);
    },
  });
  return new Response(body?.pipeThrough(counter, { signal })).arrayBuffer();
}
