import { aCount } from '../../utils/check.js';
import { cloneOf } from '../../http/clone.js';
import { createAdapter, type BatchAdapter } from '../define-batch.js';
import type { ItemOutcome } from '../protocol.js';
import { checkAdapterOptions, type EndpointOptions } from './endpoint.js';
import { fromBase64, isJson, isText, jsonBatchProtocol } from './json-batch.js';
import { orUndefined } from '../../utils/or-undefined.js';

export interface GraphBatchOptions extends EndpointOptions {
  /** The most requests in one call. Default 20, which is also the most that Graph takes. */
  maxSize?: number;
  /** Default `'each'`: Graph counts every item against its limits. */
  countAs?: 'one' | 'each';
}

const MAX_SIZE = 20;

/**
 * Microsoft Graph's JSON `$batch`, for requests in the endpoint's directory. Bodies other than JSON go alone.
 *
 * @example graphBatch({ endpoint: 'https://graph.microsoft.com/v1.0/$batch' })
 */
export function graphBatch(options: GraphBatchOptions): BatchAdapter {
  checkAdapterOptions(options, 'graphBatch', {
    maxSize: [`a whole number from 1 to ${MAX_SIZE}`, (value) => aCount[1](value) && (value as number) <= MAX_SIZE],
  });
  const odata = jsonBatchProtocol(options);
  return createAdapter({
    ...odata,
    keepsOrder: true,
    maxSize: options.maxSize ?? MAX_SIZE,
    countAs: options.countAs ?? 'each',
    accepts: (request) => !isText(request.headers) && odata.accepts!(request),
    async decode(response, requests, context) {
      const outcomes = (await odata.decode!(response, requests, context)) as ItemOutcome[];
      return Promise.all(outcomes.map((outcome, index) => settleEncoding(outcome, requests[index]!)));
    },
  });
}

/**
 * Unlike OData, Graph may send text as base64, and nothing marks it: `1234` is both a count and valid base64.
 * So a GET that succeeded is sent again outside the batch. Any other reply is decoded, if that gives valid text.
 */
async function settleEncoding(outcome: ItemOutcome, request: Request): Promise<ItemOutcome> {
  if (!(outcome instanceof Response)) return outcome;
  const text = await cloneOf(outcome).text();
  const isString = isJson(outcome.headers) ? text.startsWith('"') : isText(outcome.headers) && text !== '';
  if (!isString) return outcome;
  if (request.method === 'GET' && outcome.ok) return 'alone';
  const decoded = orUndefined(() => {
    const bytes = fromBase64(isJson(outcome.headers) ? (JSON.parse(text) as string) : text);
    const plain = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    if (isJson(outcome.headers)) JSON.parse(plain);
    return plain;
  });
  return decoded === undefined ? outcome : new Response(decoded, outcome);
}
