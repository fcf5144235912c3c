import { isGatewayError } from '../http/gateway.js';
import type { Job, Result } from './model.js';
import { hasKey } from './safety.js';

export type ResultKind = 'throttled' | 'signed-out' | 'outage' | 'transient' | 'rejected' | 'ok';

/** What a reply's headers, its body or the rule's own tests say. Where they are silent, its status decides. */
export interface Findings {
  isThrottled?: boolean | undefined;
  /** The wait that the server has named, in milliseconds. */
  retryAfter?: number | undefined;
  isSignedOut?: boolean | undefined;
  /** Unlike a 401, a page in the API's place does not say that the write has not run. */
  isSignInPage?: boolean | undefined;
  /** Its body ended early. Only a stored request's is read to the end. */
  isCut?: boolean | undefined;
  isTransient?: boolean | undefined;
  isRejected?: boolean | undefined;
}

function isTransient(job: Job, status: number): boolean {
  // A conflict with our own earlier attempt, which the server is still running.
  if (status === 409) return job.mayHaveRun && hasKey(job);
  return status === 408 || (status >= 500 && status !== 501 && status !== 505);
}

/** Whether an earlier attempt did the deleting. After a redirect, a 404 is about another URL. */
const isGoneAlready = (job: Job, { status, redirected }: Response): boolean =>
  status === 404 && !redirected && job.request.method === 'DELETE' && job.mayHaveRun;

/** Names the result of an attempt. `policy.ts` says what follows. */
export function classify(job: Job, result: Result, found: Findings): ResultKind {
  if (result.kind !== 'reply') return result.kind === 'error' ? 'outage' : 'ok';
  const { status } = result.response;
  if (found.isThrottled ?? status === 429) return 'throttled';
  if (found.isSignedOut ?? (found.isSignInPage || status === 401)) return 'signed-out';
  if (found.isCut) return 'outage';
  if (found.isTransient ?? isTransient(job, status)) return isGatewayError(status) ? 'outage' : 'transient';
  return found.isRejected || (status >= 400 && !isGoneAlready(job, result.response)) ? 'rejected' : 'ok';
}
