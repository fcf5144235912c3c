import { createThrottler, type Throttler } from '../index.js';
import type { BackgroundOptions } from './options.js';
import { scope } from './scope.js';

const LOOK_EVERY = 250;
/** How long to stay when nothing suggests that more can be sent. */
const PATIENCE = 3000;
/** The rest of the time is for the replies. */
const SHARE_FOR_SENDING = 0.8;

const hasOpenPage = async (): Promise<boolean> =>
  (await scope.clients.matchAll({ includeUncontrolled: true })).length > 0;

/** Resolves to `true` once nothing is stored, and to `false` when it is time to leave the rest to others. */
async function watch(throttler: Throttler, deadline: number): Promise<boolean> {
  let hasRead = false;
  let hasSent = false;
  let isTroubled = false;
  let hopefulAt = Date.now();
  void throttler.idle().then(() => (hasRead = true));
  throttler.on('finished', ({ ticket }) => {
    // A probe that fails is no progress.
    if (!ticket.isStored) return;
    hasSent = true;
    hopefulAt = Date.now();
  });
  throttler.on('error', ({ error }) => {
    isTroubled = true;
    reportError(error);
  });

  while (Date.now() < Math.min(deadline, hopefulAt + PATIENCE)) {
    await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY));
    const { stored, waiting, running, blockedBy } = throttler.status();
    // A page may have the credentials that this worker lacks.
    isTroubled ||= blockedBy === 'auth';
    // A database that could not be read looks empty.
    if (hasRead && !stored && !running) return hasSent || !isTroubled;
    // An open page sends its own requests, but may close at any moment.
    if (!isTroubled && (waiting || running || !hasRead || (await hasOpenPage()))) hopefulAt = Date.now();
  }
  return false;
}

/** Joins the tabs for at most `timeLimit`, and then lets go of every request. Resolves to whether its work is done. */
export async function deliver(options: BackgroundOptions, timeLimit: number): Promise<boolean> {
  const { storage, rules, use, onResult, user: readUser, fetch: send = fetch } = options;
  const timeUp = AbortSignal.timeout(timeLimit);
  const deadline = Date.now() + timeLimit * SHARE_FOR_SENDING;
  const user = await readUser();
  if (user === undefined) return true;

  async function isStillSignedIn(): Promise<boolean> {
    try {
      return (await readUser()) === user;
    } catch {
      return false;
    }
  }

  async function sendAsUser(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
    if (await isStillSignedIn()) {
      const own = init?.signal ?? (input as Partial<Request>).signal;
      return send(input, { ...init, signal: own ? AbortSignal.any([own, timeUp]) : timeUp });
    }
    // The cookies may be another user's by now. After a 401 a stored request waits, and is known not to have run.
    throttler.pause();
    return new Response(null, { status: 401 });
  }

  const throttler = createThrottler({ storage, rules, use, user: () => user, fetch: sendAsUser });
  if (onResult) throttler.onResult(onResult);
  try {
    return await watch(throttler, deadline);
  } finally {
    await throttler.close();
  }
}
