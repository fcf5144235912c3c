import type { Core } from '../core/feature.js';
import type { Result } from '../core/model.js';
import { discard, failure } from '../core/results.js';
import { withOrigin } from '../http/rebuild.js';
import type { BulkItem } from './bulk.js';
import { sharedInit } from './grouping.js';

/** Does what fetch does with a write that is sent on to another place. Its headers go only to the same origin. */
async function follow({ network }: Core, item: BulkItem, status: number, location: string): Promise<Response> {
  const { request } = item;
  const target = new URL(location, request.url);
  const becomesGet = status === 303 || request.method === 'POST';
  const view = item.view();
  const shared = sharedInit(request);
  const headers = [...view.headers, ...shared.headers].filter(([name]) =>
    name.startsWith('content-') ? !becomesGet : target.origin === request.origin,
  );
  const write = becomesGet ? {} : { method: request.method, body: await view.arrayBuffer() };
  const response = await network.send(target.href, { ...shared, ...write, headers, signal: request.init?.signal });
  return withOrigin(response, { url: response.url || target.href, redirected: true });
}

/** An item's reply as its caller would have had it alone. */
export function resultFor(core: Core, item: BulkItem, reply: Response): Result | Promise<Result> {
  const location = [301, 302, 303].includes(reply.status) && reply.headers.get('location');
  const url = item.view().url.split('#')[0]!;
  if (!location) return { kind: 'reply', response: withOrigin(reply, { url, redirected: false }) };
  discard(reply);
  return follow(core, item, reply.status, location).then((response) => ({ kind: 'reply', response }), failure);
}
