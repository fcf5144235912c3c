// GraphQL sends everything to one URL and reports most failures under a 200, so these settings read the bodies.
import type { RequestSummary } from '../http/capture.js';
import { orUndefined } from '../utils/or-undefined.js';
import { isQuery } from './document.js';

interface Result {
  data?: object | null;
  /** `type` is GitHub's. A `path` names the field whose resolver failed. */
  errors: { type?: string; path?: unknown[]; extensions?: { code?: string } }[];
  /** Shopify's. */
  extensions?: {
    cost?: { requestedQueryCost: number; throttleStatus?: { currentlyAvailable: number; restoreRate: number } };
  };
}

/** GitHub says RATE_LIMITED or RATE_LIMIT, and Shopify THROTTLED. */
const THROTTLED = /^(RATE_LIMIT(ED)?|THROTTLED)$/;
const SIGNED_OUT = /^UNAUTHENTICATED$/;

/** A reply's result, or a batch's several, if any has errors. A stream, as for `@defer`, is never waited for. */
async function failedResults(response: Response): Promise<Result[]> {
  if (!/^application\/(graphql-response\+)?json/i.test(response.headers.get('content-type') ?? '')) return [];
  // The caller hears of a body that breaks off or is aborted when it reads its own copy.
  const text = await response.text().catch(() => '');
  const results = text.includes('"errors"') ? [orUndefined(() => JSON.parse(text))].flat() : [];
  return results.some((result) => Array.isArray(result?.errors) && result.errors[0]) ? results : [];
}

const FIRST_FIELD = /"query":"[^{]*\{(?:\s|\\.)*(\w+)/;

/** A field has no error, or failed only below itself, as when a note is saved and its author cannot be read. */
function hasRunAField({ data, errors }: Result, { body = '' }: RequestSummary): boolean {
  // A field that cannot be null wipes out `data`, and with it the sign that the mutations before it have run.
  const isAfterAnother = (field: unknown): boolean => data === null && field !== FIRST_FIELD.exec(body)?.[1];
  return (
    Object.keys(data ?? {}).some((field) => !errors.some(({ path }) => path?.[0] === field)) ||
    errors.some(({ path }) => path && (path.length > 1 || isAfterAnother(path[0])))
  );
}

/** `true` if every error has such a code. `false` if a mutation may have run, whatever the status says. */
function isTurnedAway(code: RegExp, [result, another]: Result[], request: RequestSummary): boolean | undefined {
  if (!result) return undefined;
  if (another || hasRunAField(result, request)) return isQuery(request) ? undefined : false;
  return result.errors.every(({ type, extensions }) => code.test(`${extensions?.code ?? type}`)) || undefined;
}

/** How long Shopify's bucket takes to hold the cost again, in milliseconds. */
function refillTime({ extensions }: Result): number {
  const { requestedQueryCost = 0, throttleStatus: bucket } = extensions?.cost ?? {};
  return bucket ? (1000 * Math.max(0, requestedQueryCost - bucket.currentlyAvailable)) / bucket.restoreRate : 0;
}

/**
 * Settings for the rule of a GraphQL endpoint. A query is a read, a mutation with `errors` has failed, and errors in
 * place of data can mean throttled or signed out.
 *
 * @example createThrottler({ rules: { '/graphql': { ...graphql, dedupe: true } } })
 */
export const graphql = {
  readOnly: isQuery,

  async isThrottled(response: Response, request: RequestSummary): Promise<boolean | number | undefined> {
    const results = await failedResults(response);
    return isTurnedAway(THROTTLED, results, request) && (refillTime(results[0]!) || true);
  },

  isSignedOut: async (response: Response, request: RequestSummary): Promise<boolean | undefined> =>
    isTurnedAway(SIGNED_OUT, await failedResults(response), request),

  isRejected: async (response: Response, request: RequestSummary): Promise<boolean> =>
    !isQuery(request) && (await failedResults(response)).length > 0,
};
