import { isObject } from '../../utils/check.js';
import { createAdapter, type BatchAdapter } from '../define-batch.js';
import type { BatchOutcome } from '../protocol.js';
import { checkAdapterOptions, resolveUrl, type EndpointOptions } from './endpoint.js';
import { byUniqueId } from './items.js';
import { objectBody, textsOf } from './json-body.js';
import { isAnonymousError, isAnswer, refusesBatch, type Answer } from './json-rpc-answers.js';
import { jsonAt, jsonList, jsonMembers } from '../../utils/json-source.js';
import { isPlainPostTo } from './same-url.js';
import { callHeaders, headersKey, sharesOf } from './shared-headers.js';

export type JsonRpcBatchOptions = EndpointOptions;

/**
 * JSON-RPC 2.0 batches, for calls that are POSTed to the endpoint. Callers may use any ids, even equal ones.
 *
 * @example jsonRpcBatch({ endpoint: '/rpc' })
 */
export function jsonRpcBatch(options: JsonRpcBatchOptions): BatchAdapter {
  checkAdapterOptions(options, 'jsonRpcBatch');
  const { endpoint, match, ...common } = options;
  const url = resolveUrl(endpoint);
  return createAdapter({
    ...common,
    match: (request) => isPlainPostTo(url, request) && (!match || match(request)),
    group: headersKey,
    accepts: isValidCall,
    decodesErrors: true,
    async encode(requests) {
      const calls = (await textsOf(requests)).map((call, index) =>
        jsonAt(call, 'id') ? withId(call, wireId(index)) : call,
      );
      return new Request(url, { method: 'POST', headers: callHeaders(requests), body: `[${calls.join()}]` });
    },
    decode,
  });
}

/** From 1, since some servers take an id of 0 for none. */
const wireId = (index: number): string => `${index + 1}`;

function withId(message: string, id: string): string {
  const members = [...jsonMembers(message).set('id', id)];
  return `{${members.map(([name, source]) => `${JSON.stringify(name)}:${source}`).join()}}`;
}

/** An invalid call is answered with `id: null`, which could not be traced back to its caller. */
async function isValidCall(request: Request): Promise<boolean> {
  const call = await objectBody(request);
  return (
    call?.jsonrpc === '2.0' &&
    typeof call.method === 'string' &&
    (call.params === undefined || isObject(call.params)) &&
    ['undefined', 'string', 'number'].includes(typeof call.id) &&
    // A server that ignores letter case would take `ID` for the id, and it could be another call's.
    Object.keys(call).every((name) => name === 'id' || name.toLowerCase() !== 'id')
  );
}

async function decode(response: Response, requests: Request[]): Promise<BatchOutcome> {
  const text = (await response.text()).trim();
  const isBare = text.startsWith('{');
  const sources = jsonList(isBare ? `[${text}]` : text || '[]');
  const answers = sources.map((source): Answer => ({ ...(JSON.parse(source) as object), source }));
  if (refusesBatch(answers)) return 'refused';

  const byId = byUniqueId(answers);
  const share = sharesOf(response);
  const callerIds = (await textsOf(requests)).map((call) => jsonAt(call, 'id'));
  const unanswered = callerIds.filter((id, index) => id && !byId.has(wireId(index))).length;
  const anonymous = answers.filter(isAnonymousError);
  const isAboutAll = isBare && anonymous.length === 1;
  // Errors without ids can be handed out only if it makes no difference who gets which.
  const isAboutRest = anonymous.length >= unanswered && new Set(anonymous.map(({ error }) => error!.code)).size === 1;
  // The status of a failed call says more than an error that belongs to nobody.
  if (isAboutAll && !response.ok) return requests.map(() => undefined);

  return callerIds.map((id, index) => {
    if (!id && !isAboutAll) {
      // A notification has no answer of its own: it counts as delivered when the reply is JSON-RPC, and no error in
      // it can be the notification's.
      const isDelivered = response.ok && answers.every(isAnswer) && anonymous.length <= unanswered;
      return isDelivered ? new Response(null, { status: 204 }) : undefined;
    }
    const takesAnonymous = isAboutAll || (isAboutRest && !byId.has(wireId(index)));
    const answer = takesAnonymous ? anonymous[0] : byId.get(wireId(index));
    if (!answer || !isAnswer(answer)) return undefined;
    const status = response.ok || answer.error ? response.status : 200;
    return share(withId(answer.source, id ?? 'null'), status);
  });
}
