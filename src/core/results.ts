import { orUndefined } from '../utils/or-undefined.js';
import { unwatched } from '../utils/unwatched.js';
import type { FailureReason, Outcome, Result, Verdict } from './model.js';

export const failure = (error: unknown): Result => ({ kind: 'error', error });

export const cancelled = (error: unknown): Outcome => ({ kind: 'cancelled', result: failure(error) });

export const gaveUp = (result: Result, reason: FailureReason): Outcome => ({ kind: 'gave-up', result, reason });

export const responseOf = (result: Result | undefined): Response | undefined =>
  result?.kind === 'reply' ? result.response : undefined;

export const errorOf = (result: Result | undefined): unknown => (result?.kind === 'error' ? result.error : undefined);

export const hasFailed = (result: Result): boolean =>
  result.kind === 'error' ||
  (result.kind === 'reply' && (result.isOk === undefined ? result.response.status >= 400 : !result.isOk));

export const isSuccess = ({ kind, result }: Outcome): boolean => kind === 'final' && !hasFailed(result);

export const isThrottled = ({ kind, retryAfter }: Verdict): boolean => kind === 'refused' || retryAfter !== undefined;

/** What to resolve a caller's promise with. */
export function unwrap(result: Result): unknown {
  if (result.kind === 'error') return Promise.reject(result.error);
  return result.kind === 'reply' ? result.response : result.value;
}

/** Frees the connection of a reply that nobody will read. */
export function discard(response: Response | undefined): void {
  // The body may be no web stream, as with node-fetch.
  orUndefined(() => response?.body && unwatched(response.body.cancel()));
}
