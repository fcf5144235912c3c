import type { Clock } from '../../core/clock.js';
import type { Job, Outcome } from '../../core/model.js';
import { discard, errorOf, hasFailed, responseOf } from '../../core/results.js';
import { hasKey, isWrite } from '../../core/safety.js';
import { ClosedError, ReplacedError } from '../../errors.js';
import { isAwaited } from '../../features/tickets/ticket.js';
import { unwatched } from '../../utils/unwatched.js';
import type { Draft } from '../log/draft.js';
import type { Disk } from './disk.js';
import { entryIn, isPending, REQUEST, type Entry } from './entry.js';
import type { InsistentStep } from './insist.js';
import { readReply, replyFor } from './replies.js';
import type { Results } from './results.js';
import type { Write } from './writes.js';

/** Turns a job's outcome into a change to the log. */
export interface Outcomes {
  /** Whether the entry, as it is now, takes this outcome. */
  canRecord(entry: Entry | undefined, outcome: Outcome): boolean;
  /** The step that records it if it can. A reply that is to be kept is read first. */
  stepFor(write: Write, outcome: Outcome): Promise<InsistentStep>;
}

type Command = (draft: Draft, entry: Entry, isMinimal: boolean) => void;

/** After this long, a promise that is still awaited may be a client's, or a `void fetch()` that nobody looks at. */
const CALLER_PATIENCE = 10_000;

/** Whether a reply that comes now reaches somebody who will act on it. */
export const isCallerThere = (job: Job, clock: Clock): boolean =>
  isAwaited(job) && clock.now() <= job.createdAt + CALLER_PATIENCE;

export const isLeftAtClose = (outcome: Outcome | undefined): boolean => errorOf(outcome?.result) instanceof ClosedError;

function isAbortedBySignal({ request }: Job, { result }: Outcome): boolean {
  const signal = request.init?.signal;
  return !!signal?.aborted && result.kind === 'error' && result.error === signal.reason;
}

export function createOutcomes(
  clock: Clock,
  { presence, entries, commands, extensions }: Disk,
  results: Results,
): Outcomes {
  const { tab } = presence;

  function canRecord(entry: Entry | undefined, outcome: Outcome): boolean {
    if (!entry || isLeftAtClose(outcome)) return false;
    // A tab that was frozen in flight may still get the reply, after another has given the write up.
    if (!isPending(entry)) return entry.reason === 'unknown-outcome' && outcome.kind === 'final';
    // Later writes must not go while another tab's attempt at this one can still arrive.
    return outcome.kind === 'cancelled' || entry.owner === tab || !entry.isSending;
  }

  function cancellation({ id, job, isOnDisk }: Write, outcome: Outcome): Command {
    const { result } = outcome;
    if (isAbortedBySignal(job, outcome)) {
      return (draft, { owner, isSending, firstSentAt }) => {
        if (!isOnDisk && !firstSentAt) return commands.discard(draft, id);
        // The abort may be only a client's timeout.
        commands.fail(draft, id, 'aborted');
        commands.update(draft, id, isSending && owner !== tab ? { owner } : { isSending: false });
      };
    }
    if (hasFailed(result) && !(errorOf(result) instanceof ReplacedError)) return (draft) => commands.discard(draft, id);
    return (draft) => draft.delete(REQUEST + id);
  }

  async function conclusion({ id, job, isRestored }: Write, outcome: Outcome): Promise<Command> {
    const response = responseOf(outcome.result);
    const isFinal = outcome.kind === 'final';
    const isFailure = hasFailed(outcome.result);
    const isUnheard = isFailure && !isCallerThere(job, clock);
    const reason = outcome.kind === 'gave-up' ? outcome.reason : isUnheard ? 'rejected' : undefined;
    // Had an earlier attempt run, the server would have replayed its reply to this key.
    const isNeverRun = (response?.status === 400 || response?.status === 422) && hasKey(job);
    const hasCaller = !isRestored && !job.answer;
    const isUnhandled = isFinal && !!response && (results.handlers.size > 0 || !hasCaller);
    const isKept = !!response && (!!reason || isUnhandled || isRestored);
    const body = isKept ? await unwatched(readReply(response)) : undefined;
    // Chromium goes on reading a reply that has been cloned, for as long as either copy is open.
    if (isKept && !body && !hasCaller) discard(response);

    return (draft, entry, isMinimal) => {
      if (reason) commands.fail(draft, id, reason);
      else if (isFailure) commands.failDependents(draft, id);
      else if (isWrite(job)) commands.supersede(draft, job.request.method, entry);
      const packed = body && !isMinimal ? draft.pack(body, entry.user) : undefined;
      commands.update(draft, id, {
        endedAt: Date.now(),
        reason,
        isUncertain: !isNeverRun && (entry.isUncertain || job.mayHaveRun),
        reply: isKept ? { ...replyFor(response, entries.urlOf(entry)), isOk: !isFailure, body: packed } : undefined,
        isUnhandled,
        owner: isUnhandled && results.handlers.size ? tab : undefined,
        caller: entry.caller !== tab && presence.exists(draft, entry.caller) ? entry.caller : undefined,
      });
    };
  }

  return {
    canRecord,
    async stepFor(write, outcome) {
      const command = outcome.kind === 'cancelled' ? cancellation(write, outcome) : await conclusion(write, outcome);
      return (draft, isMinimal) => {
        const entry = write.entry && entryIn(draft, write.id);
        // A retry earlier in this transaction may have made it a new request.
        if (!entry || entry.revivals !== write.entry?.revivals || !canRecord(entry, outcome)) return;
        for (const { onOutcome } of extensions) onOutcome?.(draft, write.job, outcome, write.id);
        command(draft, entry, isMinimal);
      };
    },
  };
}
