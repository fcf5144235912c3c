import type { RequestHead } from '../../http/capture.js';
import { aBoolean, aString, type Check } from '../../utils/check.js';
import { createAdapter, type BatchAdapter } from '../define-batch.js';
import { aUrl, checkAdapterOptions, resolveBeside, resolveUrl, urlBelow, type EndpointOptions } from './endpoint.js';
import { byUniqueId } from './items.js';
import { wrapJson } from './json-body.js';
import { jsonAt, jsonList } from '../../utils/json-source.js';
import { orUndefined } from '../../utils/or-undefined.js';
import { pathOf } from './same-url.js';
import { callHeaders, canShareHeaders, headersKey, sharesOf } from './shared-headers.js';

export interface IdsBatchOptions extends EndpointOptions {
  /** Single reads go to this URL followed by `/:id`. It must be on the endpoint's origin. Default: the endpoint. */
  itemUrl?: string;
  /** The query parameter that holds the ids. Default `'ids'`. */
  param?: string;
  /** Send `?id=1&id=2` instead of `?id=1,2`. Default `false`. */
  repeat?: boolean;
  /** Query parameters that mean the same on the bulk call. A read with any other goes alone. Default none. */
  sharedParams?: string[];
  /** Where the reply holds its list, such as `'data.items'`. Default: the reply is the list. */
  listPath?: string;
  /** Where a record holds its id. Default `'id'`. */
  idPath?: string;
  /** The member that a single read wraps its record in, such as `'data'`. Default none. */
  wrapIn?: string;
}

const aNameList: Check = ['a list of names', (value) => Array.isArray(value) && value.every(aString[1])];

/**
 * Turns many `GET /items/:id` into one `GET /items?ids=…`. A record that the reply lacks is fetched by itself.
 *
 * @example idsBatch({ endpoint: '/api/items' })
 */
export function idsBatch(options: IdsBatchOptions): BatchAdapter {
  checkAdapterOptions(options, 'idsBatch', {
    itemUrl: aUrl,
    param: aString,
    repeat: aBoolean,
    sharedParams: aNameList,
    listPath: aString,
    idPath: aString,
    wrapIn: aString,
  });
  const { endpoint, itemUrl, match, param = 'ids', repeat, sharedParams = [], ...rest } = options;
  const { listPath, idPath = 'id', wrapIn, ...common } = rest;
  const url = resolveUrl(endpoint);
  const root = `${pathOf(resolveBeside(url, itemUrl, 'idsBatch', 'itemUrl'))}/`;

  function idOf(request: RequestHead): string | undefined {
    const segment = /^([^/?]+)\/?(\?|$)/.exec(urlBelow(root, request))?.[1];
    const id = segment && orUndefined(() => decodeURIComponent(segment));
    return repeat || !id?.includes(',') ? id : undefined;
  }

  const isShared = (name: string): boolean => name !== param && sharedParams.includes(name);

  return createAdapter({
    ...common,
    match: (request) =>
      request.method === 'GET' &&
      idOf(request) !== undefined &&
      queryOf(request).every(([name]) => isShared(name)) &&
      canShareHeaders(request) &&
      (!match || match(request)),
    group: (request) => `${request.cache} ${JSON.stringify(queryOf(request))} ${headersKey(request)}`,
    encode(requests) {
      const first = requests[0]!;
      const shared = new URLSearchParams(queryOf(first));
      const fixed = new URLSearchParams([...url.searchParams].filter(([name]) => name !== param && !shared.has(name)));
      const name = encodeURIComponent(param);
      const ids = [...new Set(requests.map((request) => encodeURIComponent(idOf(request)!)))];
      const query = [`${fixed}`, `${shared}`, `${name}=${ids.join(repeat ? `&${name}=` : ',')}`].filter(Boolean);
      return new Request(new URL(`?${query.join('&')}`, url), { headers: callHeaders(requests), cache: first.cache });
    },
    async decode(response, requests) {
      const text = await response.text();
      const share = sharesOf(response);
      const records = orUndefined(() => jsonList(text, listPath)) ?? [];
      const identified = records.map((source) => ({ source, id: recordId(source, idPath) }));
      const byId = byUniqueId(identified);
      // Absence proves nothing: the list may be paged, filtered or capped.
      return requests.map((request) => {
        const record = byId.get(idOf(request)!);
        return record ? share(wrapJson(record.source, wrapIn), 200) : 'alone';
      });
    },
  });
}

function queryOf({ url }: RequestHead): [name: string, value: string][] {
  if (!url.includes('?')) return [];
  const query = new URL(url).searchParams;
  query.sort();
  return [...query];
}

/** A number is compared as written, since two long ones may round to the same. Empty for a record with no id. */
function recordId(record: string, idPath: string): string {
  const source = jsonAt(record, idPath) ?? '';
  if (source.startsWith('"')) return JSON.parse(source) as string;
  return /^-?\d/.test(source) ? source : '';
}
