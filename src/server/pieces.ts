import { MAX_PIECE_BYTES } from '../batch/frames.js';
import { unwatched } from '../utils/unwatched.js';
import type { Client } from './client.js';

export interface Piece {
  bytes: Uint8Array[];
  more: boolean;
}

/** A body that takes longer than this to end is a stream, and what there is of it goes ahead. */
const PATIENCE = 20;

const clientLeft = (): Error => new DOMException('The client has left', 'AbortError');

/** Cuts a body into frames' worth. An ordinary one is a single piece, so a cut reply has all of it or none. */
export async function* piecesOf(body: ReadableStream<Uint8Array> | null, client: Client): AsyncGenerator<Piece> {
  if (!body) return yield { bytes: [], more: false };
  const reader = body.getReader();
  client.onLeave(() => void unwatched(reader.cancel(clientLeft())));
  let timer: ReturnType<typeof setTimeout> | undefined;
  let impatience: Promise<void> | undefined = new Promise((resolve) => (timer = setTimeout(() => resolve(), PATIENCE)));
  let bytes: Uint8Array[] = [];
  let size = 0;

  function takePiece(more: boolean): Piece {
    const piece = { bytes, more };
    bytes = [];
    size = 0;
    impatience = undefined;
    return piece;
  }

  try {
    for (;;) {
      if (!impatience && size > 0) yield takePiece(true);
      const reading = reader.read();
      if (impatience && !(await Promise.race([reading, impatience]))) yield takePiece(true);
      const { done, value } = await reading;
      if (client.hasLeft()) throw clientLeft();
      if (done) return yield takePiece(false);
      for (let start = 0; start < value.length; start += MAX_PIECE_BYTES) {
        const part = value.subarray(start, start + MAX_PIECE_BYTES);
        if (size + part.length > MAX_PIECE_BYTES) yield takePiece(true);
        bytes.push(part);
        size += part.length;
      }
    }
  } finally {
    clearTimeout(timer);
  }
}
