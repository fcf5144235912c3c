import type { RequestHead } from '../../http/capture.js';
import { check, oneOf, refuse } from '../../utils/check.js';
import { directoryOf } from '../../http/directory.js';
import { createAdapter, type BatchAdapter } from '../define-batch.js';
import type { ItemOutcome } from '../protocol.js';
import { aUrl, checkAdapterOptions, resolveBeside, resolveUrl, urlBelow, type EndpointOptions } from './endpoint.js';
import { readResponse, writeRequest } from './http-message.js';
import { byUniqueId } from './items.js';
import { holdsAnotherPart, joinParts, readParts, writePart, type ReplyPart } from './multipart-parts.js';
import { isODataItem, odataChecks, type ODataOptions } from './odata-url.js';
import { orUndefined } from '../../utils/or-undefined.js';
import { pathOf } from './same-url.js';

export interface MultipartBatchOptions extends EndpointOptions, ODataOptions {
  /** Whose flavour of the format the server speaks. */
  dialect: 'google' | 'odata-v4' | 'odata-v2';
  /**
   * For `'google'`, the URL that the API's requests lie under, on the endpoint's origin.
   * Default: `/drive/v3` for the endpoint `/batch/drive/v3`, and otherwise the endpoint's directory.
   */
  root?: string;
  /** The most requests in one call. Default 100, and 50 for `'google'`. */
  maxSize?: number;
  /** Default `'one'`, and `'each'` for `'google'`. */
  countAs?: 'one' | 'each';
}

type Dialect = MultipartBatchOptions['dialect'];

// A part takes far more memory than its bytes, so the cap on a reply's size is not enough.
const MAX_EXTRA_PARTS = 1000;

/**
 * `multipart/mixed` batches, as Google's APIs and OData services take them.
 *
 * @example multipartBatch({ endpoint: '/odata/$batch', dialect: 'odata-v4' })
 */
export function multipartBatch(options: MultipartBatchOptions): BatchAdapter {
  const aDialect = oneOf('google', 'odata-v4', 'odata-v2');
  checkAdapterOptions(options, 'multipartBatch', { dialect: aDialect, root: aUrl, ...odataChecks });
  const { endpoint, dialect, root: givenRoot, match, absoluteUrls, ...common } = options;
  check(dialect, aDialect, 'multipartBatch', 'dialect');
  const isGoogle = dialect === 'google';
  if (givenRoot && !isGoogle) refuse('multipartBatch', 'root', 'left out for OData', givenRoot);
  if (common.keepsOrder && dialect !== 'odata-v4')
    refuse('multipartBatch', 'keepsOrder', `left out for '${dialect}'`, true);

  const url = resolveUrl(endpoint);
  const root = isGoogle ? googleRoot(url, givenRoot) : directoryOf(url);
  const isItem = isGoogle ? isGoogleItem : isODataItem;
  const shortRoot = isGoogle ? new URL(root).pathname : '';
  const targetOf = (request: Request): string => (absoluteUrls ? root : shortRoot) + urlBelow(root, request);

  return createAdapter({
    ...common,
    ...(isGoogle && { maxSize: common.maxSize ?? 50, countAs: common.countAs ?? 'each' }),
    decodesErrors: true,
    carriesHeaders: true,
    match: (request) => isItem(root, request) && hasSapContextOf(url, request) && (!match || match(request)),
    async encode(requests, { inOrder }) {
      const parts = requests.map((request, index) => writeItem(dialect, request, targetOf(request), idAt(index)));
      const { type, body } = joinParts(await Promise.all(parts));
      const headers = new Headers({ 'content-type': type, accept: 'multipart/mixed' });
      if (dialect === 'odata-v4') headers.set('odata-version', '4.0');
      if (dialect === 'odata-v4' && !inOrder) headers.set('prefer', 'odata.continue-on-error');
      return new Request(url, { method: 'POST', headers, body: await body.arrayBuffer() });
    },
    async decode(response, requests) {
      const body = new Uint8Array(await response.arrayBuffer());
      const parts = readParts(response.headers.get('content-type') ?? '', body, requests.length + MAX_EXTRA_PARTS);
      return matchParts(dialect, parts, requests);
    },
  });
}

const idAt = (index: number): string => `${index + 1}`;

function googleRoot(endpoint: URL, given: string | undefined): string {
  if (given) return `${pathOf(resolveBeside(endpoint, given, 'multipartBatch', 'root'))}/`;
  const api = /^\/batch(\/.+?)\/?$/.exec(endpoint.pathname)?.[1];
  return api ? `${endpoint.origin}${api}/` : directoryOf(endpoint);
}

/** Uploads, downloads and batches cannot be items, and a path that starts with `//` would name a host. */
function isGoogleItem(root: string, request: RequestHead): boolean {
  const { pathname, searchParams } = new URL(request.url);
  return (
    urlBelow(root, request) !== '' &&
    request.method !== 'HEAD' &&
    !/^\/(\/|(batch|upload|download)(\/|$))/.test(pathname) &&
    searchParams.get('alt') !== 'media'
  );
}

/** SAP services take the tenant and the language from the outer call, whatever an item says. */
function hasSapContextOf(endpoint: URL, request: RequestHead): boolean {
  const { searchParams } = new URL(request.url);
  return ['sap-client', 'sap-language'].every((name) => searchParams.get(name) === endpoint.searchParams.get(name));
}

async function writeItem(dialect: Dialect, request: Request, target: string, id: string): Promise<Blob> {
  const contentId = dialect === 'google' ? `<${id}>` : id;
  const part = writePart(
    ['Content-Type: application/http', 'Content-Transfer-Encoding: binary', `Content-ID: ${contentId}`],
    await writeRequest(request, target),
  );
  if (dialect !== 'odata-v2' || request.method === 'GET') return part;
  // Version 2 takes writes only in change sets. These fail as a whole, so each write gets its own.
  const { type, body } = joinParts([part]);
  return writePart([`Content-Type: ${type}`], body);
}

function matchParts(dialect: Dialect, parts: ReplyPart[], requests: Request[]): ItemOutcome[] {
  const isShort = parts.length < requests.length;
  const read = (request: Request, part?: ReplyPart): ItemOutcome =>
    !part || (isShort && holdsAnotherPart(part)) ? undefined : orUndefined(() => readResponse(request, part.message));

  if (parts.every(({ id }, index) => id === undefined || id === idAt(index))) {
    const outcomes = requests.map((request, index) => read(request, parts[index]));
    if (parts.length === requests.length) return outcomes;
    // Version 4 stops at the first failure, also where a server ignores the preference to go on.
    const firstFailure = outcomes.findIndex((outcome) => outcome instanceof Response && outcome.status >= 400);
    const stoppedThere = dialect === 'odata-v4' && firstFailure !== -1 && firstFailure === parts.length - 1;
    if (stoppedThere) return outcomes.fill('skipped', parts.length);
  }
  // Parts are missing, extra or out of order, so only an id can say whose they are.
  const byId = byUniqueId(parts);
  return requests.map((request, index) => read(request, byId.get(idAt(index))));
}
