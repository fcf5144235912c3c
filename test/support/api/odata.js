const isJson = (headers) => /^application\/([^;]+\+)?json\s*(;|$)/i.test(headers['content-type'] ?? 'application/json');
const isText = (headers) => /^text\//i.test(headers['content-type']);

function decodeBody(body, headers) {
  if (body === undefined) return Buffer.alloc(0);
  return isJson(headers)
    ? Buffer.from(JSON.stringify(body))
    : Buffer.from(body, isText(headers) ? 'utf8' : 'base64url');
}

function encodeReply(id, { status, headers, body }) {
  if (body === undefined) return { id, status, headers };
  const bytes = Buffer.from(body);
  const typed = { 'content-type': 'text/plain', ...headers };
  const encoded = isJson(typed) ? JSON.parse(bytes) : bytes.toString(isText(typed) ? 'utf8' : 'base64url');
  return { id, status, headers: typed, body: encoded };
}

function decodeItem({ method, url, headers = {}, body }, call) {
  const { pathname, search } = new URL(url, `http://localhost${call.path}`);
  const bytes = decodeBody(body, headers);
  const { authorization } = call.headers;
  return {
    method: method.toUpperCase(),
    path: pathname + search,
    headers: { ...(authorization && { authorization }), ...headers },
    body: bytes.toString(),
    bytes,
    time: call.time,
    batched: true,
  };
}

/** The batch's items, or nothing if it breaks the format. */
function parseBatch(call) {
  try {
    const ids = new Set();
    return JSON.parse(call.body).requests.map((item) => {
      const { id, dependsOn = [] } = item;
      if (typeof id !== 'string' || ids.has(id)) throw new Error('An id must be a unique string');
      if (!dependsOn.every((parent) => ids.has(parent))) throw new Error('dependsOn must name earlier items');
      ids.add(id);
      return { id, dependsOn, request: decodeItem(item, call) };
    });
  } catch {
    return undefined;
  }
}

/** Answers an OData 4.01 JSON batch. Replies come last first, as the format allows, so matching by position fails. */
export async function answerBatch(call, maxSize, answerItem) {
  const items = parseBatch(call);
  if (!items) return { status: 400, json: { error: { code: 'BadRequest', message: 'Malformed batch' } } };
  call.items = items.map(({ request }) => request);
  if (items.length > maxSize) return { status: 413, json: { error: { code: 'TooLarge', message: 'Too many items' } } };

  const replies = new Map();
  for (const { id, dependsOn, request } of items) {
    const canRun = dependsOn.every((parent) => replies.get(parent).status < 300);
    replies.set(id, encodeReply(id, canRun ? await answerItem(request) : { status: 424 }));
  }
  return { json: { responses: [...replies.values()].reverse() } };
}
