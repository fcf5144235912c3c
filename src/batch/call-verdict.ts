import type { Verdict } from '../core/model.js';
import { isThrottled, responseOf } from '../core/results.js';

const NAMES_QUOTA = /rate-?limit-(limit|policy|resource|bucket)/;

const quotaNamedBy = ({ result }: Verdict): string =>
  [...(responseOf(result)?.headers ?? [])].filter(([name]) => NAMES_QUOTA.test(name)).join();

/**
 * What a call's budgets hear of it: the longest refusal among its items, or else the reply that has the quota headers.
 * That is the last item's if the server counts each item and they all name the same quota, and otherwise the call's.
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
