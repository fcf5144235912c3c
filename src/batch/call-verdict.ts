import type { Verdict } from '../core/model.js';
import { isThrottled, responseOf } from '../core/results.js';

const NAMES_QUOTA = /rate-?limit-(limit|policy|resource|bucket)/;

const quotaNamedBy = ({ result }: Verdict): string =>
  [...(responseOf(result)?.headers ?? [])].filter(([name]) => NAMES_QUOTA.test(name)).join();

/**
 * What a call's budgets hear of it: the longest refusal among its items, or else the reply that the server's limiter
 * wrote on. Where that counts each item it is the last item's, unless one route's quota would be taken for them all.
 */
export function verdictOnCall(
  reply: Response | undefined,
  verdicts: Verdict[],
  countsEach: boolean,
): Verdict | undefined {
  const refusals = verdicts.filter(isThrottled);
  if (refusals.length > 0)
    return refusals.reduce((longest, next) => ((next.retryAfter ?? 0) > (longest.retryAfter ?? 0) ? next : longest));
  const replies = countsEach ? verdicts.filter(({ result }) => result.kind === 'reply') : [];
  if (new Set(replies.map(quotaNamedBy)).size === 1) return replies.at(-1);
  return reply ? { kind: 'final', result: { kind: 'reply', response: reply } } : verdicts[0];
}
