import { getMultipartBoundary, parseMultipart } from '@remix-run/multipart-parser';

export interface Multipart {
  type: string;
  body: Blob;
}

export interface ReplyPart {
  id: string | undefined;
  message: Uint8Array;
}

export function writePart(headers: string[], content: Blob): Blob {
  return new Blob([headers.join('\r\n'), '\r\n\r\n', content]);
}

/** The boundary is random and drawn after the parts are written, so no caller can put it in a body. */
export function joinParts(parts: Blob[]): Multipart {
  const boundary = `batch_${crypto.getRandomValues(new Uint32Array(4)).join('_')}`;
  const delimited = parts.flatMap((part) => [`--${boundary}\r\n`, part, '\r\n']);
  return { type: `multipart/mixed; boundary=${boundary}`, body: new Blob([...delimited, `--${boundary}--\r\n`]) };
}

/** One entry for each part. A change set of ours holds one request, and so stands for its one reply. */
export function readParts(type: string, body: Uint8Array, maxParts: number, inChangeSet = false): ReplyPart[] {
  const boundary = getMultipartBoundary(type);
  if (!boundary) throw new TypeError(`sluice-fetch: the bulk reply is not multipart, but "${type}"`);
  // The size of the whole reply is capped before it gets here.
  const parts = parseMultipart(body, { boundary, maxFileSize: Infinity, maxParts });
  return Array.from(parts, ({ headers, bytes }) => {
    const partType = headers['content-type'] ?? '';
    if (!inChangeSet && /^multipart\//i.test(partType)) {
      const members = readParts(partType, bytes, maxParts, true);
      return members.length === 1 ? members[0]! : { id: undefined, message: new Uint8Array() };
    }
    return { id: headers['content-id']?.replace(/^<?\s*(response-\s*)?|>$/gi, ''), message: bytes };
  });
}

/** After a damaged boundary, the next caller's part runs on inside this one. */
export const holdsAnotherPart = ({ message }: ReplyPart): boolean =>
  /content-type:\s*application\/http/i.test(new TextDecoder().decode(message));
