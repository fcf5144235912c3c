import { aBoolean, aFunction, aString } from '../../utils/check.js';
import { createAdapter, type BatchAdapter } from '../define-batch.js';
import { aUrl, checkAdapterOptions, resolveBeside, resolveUrl, type EndpointOptions } from './endpoint.js';
import { objectBody, textsOf, wrapJson } from './json-body.js';
import { jsonList } from '../../utils/json-source.js';
import { orUndefined } from '../../utils/or-undefined.js';
import { isPlainPostTo } from './same-url.js';
import { callHeaders, headersKey, sharesOf } from './shared-headers.js';

export interface ArrayBatchOptions<Result = unknown, Sent = unknown> extends EndpointOptions {
  /** The URL that single requests are POSTed to. It must be on the endpoint's origin. Default: the endpoint. */
  itemUrl?: string;
  /** The member that holds the array in the bulk call, such as `'docs'`. Default: the body is the array. */
  wrapIn?: string;
  /** Where the reply holds its list, such as `'data.results'`. Default: the reply is the list. */
  listPath?: string;
  /** The status that a result would have had alone. Default: that of the bulk reply. */
  status?: (result: Result) => number;
  /** Whether a result belongs to the body sent in its position. Default: the server's order is trusted. */
  verify?: (result: Result, sent: Sent) => boolean;
  /** The server gives one reply for the whole array, and every caller gets a copy. Default `false`. */
  sharedReply?: boolean;
}

/**
 * Turns many POSTs of a JSON object to one URL into one POST of an array, which the server answers in order.
 * A request whose `readOnly` is `false`, such as a GraphQL mutation, goes alone.
 *
 * @example arrayBatch({ endpoint: '/api/events/bulk', itemUrl: '/api/events' })
 */
export function arrayBatch<Result = unknown, Sent = unknown>(options: ArrayBatchOptions<Result, Sent>): BatchAdapter {
  checkAdapterOptions(options, 'arrayBatch', {
    itemUrl: aUrl,
    wrapIn: aString,
    listPath: aString,
    status: aFunction,
    verify: aFunction,
    sharedReply: aBoolean,
  });
  const { endpoint, itemUrl, match, wrapIn, listPath, status, verify, sharedReply, ...common } = options;
  const url = resolveUrl(endpoint);
  const target = resolveBeside(url, itemUrl, 'arrayBatch', 'itemUrl');
  const adapter = createAdapter({
    ...common,
    match: (request) => isPlainPostTo(target, request) && (!match || match(request)),
    group: headersKey,
    // Only `status` can tell which items of a failed call ran.
    decodesErrors: !!status && !sharedReply,
    accepts: async (request) => (await objectBody(request)) !== undefined,
    async encode(requests) {
      const body = wrapJson(`[${(await textsOf(requests)).join()}]`, wrapIn);
      return new Request(url, { method: 'POST', headers: callHeaders(requests), body });
    },
    async decode(response, requests) {
      const text = await response.text();
      const share = sharesOf(response);
      // An empty reply speaks for all, unless the options say that there should be results.
      const expectsResults = listPath ?? status ?? verify;
      if (sharedReply || (text === '' && !expectsResults)) return requests.map(() => share(text));
      const results = jsonList(text, listPath);
      // With one result missing or extra, no position can be trusted.
      if (results.length !== requests.length) return requests.map(() => undefined);
      const sent = await textsOf(requests);
      const outcomes = results.map((source, index) =>
        orUndefined(() => {
          const result = JSON.parse(source) as Result;
          if (verify && !verify(result, JSON.parse(sent[index]!) as Sent)) return undefined;
          return share(source, status?.(result));
        }),
      );
      // A failed call whose list names no failure holds something else than results.
      return response.ok || outcomes.some((outcome) => outcome?.ok === false)
        ? outcomes
        : requests.map(() => undefined);
    },
  });
  return {
    ...adapter,
    // A GraphQL server gives a whole array one status, so a 400 or 429 does not say that no mutation in it has run.
    keyOf: (job, core) => (job.options.readOnly === false ? undefined : adapter.keyOf(job, core)),
  };
}
