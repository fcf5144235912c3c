// Drives an adapter's protocol by hand, with no queue around it.
import { expect } from 'vitest';

export const API = 'https://api.test';
export const SEEDED = { seed: 20_270_101, numRuns: 150 };

export const get = (path, headers) => new Request(new URL(path, API), { headers });

export const send = (method, path, body, headers) =>
  new Request(new URL(path, API), { method, body, headers: { 'content-type': 'application/json', ...headers } });

export const post = (path, value, headers) => send('POST', path, JSON.stringify(value), headers);

export const jsonReply = (text, init) =>
  new Response(text, { ...init, headers: { 'content-type': 'application/json', ...init?.headers } });

const copies = (requests) => requests.map((request) => request.clone());

export const takes = async ({ protocol }, request) =>
  protocol.match(request) && ((await protocol.accepts?.(request.clone())) ?? true);

export const encode = ({ protocol }, requests, inOrder = false) => protocol.encode(copies(requests), { inOrder });

/** What a caller can tell apart: status, content type and body. Other outcomes stay as they are. */
export const seen = async (outcome) =>
  outcome instanceof Response
    ? { status: outcome.status, type: outcome.headers.get('content-type'), body: await outcome.text() }
    : outcome;

/** As the planner does, takes a throw for unknown outcomes. */
export async function decode({ protocol }, reply, requests, inOrder = false) {
  try {
    return await protocol.decode(reply, copies(requests), { inOrder });
  } catch {
    return requests.map(() => undefined);
  }
}

export async function decodeSeen(...args) {
  const outcomes = await decode(...args);
  return outcomes === 'refused' ? outcomes : Promise.all(outcomes.map(seen));
}

export async function decodeBodies(...args) {
  const outcomes = await decodeSeen(...args);
  return outcomes === 'refused' ? outcomes : outcomes.map((outcome) => outcome?.body ?? outcome);
}

/** Sends the requests as one call, having checked that the adapter takes them all. */
export async function exchange(adapter, requests, { inOrder, server = fetch } = {}) {
  for (const request of requests) expect(await takes(adapter, request), request.url).toBe(true);
  const reply = await server(await encode(adapter, requests, inOrder));
  expect(reply.ok).toBe(true);
  return decodeSeen(adapter, reply, requests, inOrder);
}

export async function oneByOne(requests) {
  const replies = [];
  for (const request of requests) replies.push(await seen(await fetch(request.clone())));
  return replies;
}

/** A multipart reply. Each part is `[id, message]`, where the id may be `undefined`. */
export function multipartReply(parts, boundary = 'reply') {
  const body = parts.flatMap(([id, message]) => [
    `--${boundary}\r\nContent-Type: application/http\r\n${id ? `Content-ID: ${id}\r\n` : ''}\r\n`,
    message,
    '\r\n',
  ]);
  return new Response(new Blob([...body, `--${boundary}--\r\n`]), {
    headers: { 'content-type': `multipart/mixed; boundary=${boundary}` },
  });
}
