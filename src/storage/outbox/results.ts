import type { Core } from '../../core/feature.js';
import type { Job } from '../../core/model.js';
import { AttemptTimeoutError } from '../../errors.js';
import { HOOK_TIMEOUT, within } from '../../features/call-hook.js';
import { orderingOf } from '../../features/ordering/ordering.js';
import { isAwaited } from '../../features/tickets/ticket.js';
import { signedInUser } from '../../features/users.js';
import type { ResultHandler } from '../../features/without-storage.js';
import { toRequest } from '../../http/changes.js';
import type { Disk } from './disk.js';
import { entryIn, isPending, type Entry } from './entry.js';
import { responseFrom } from './replies.js';
import { requestFrom } from './requests.js';

/** Tells the `onResult` handlers of each stored reply that this tab owns. */
export interface Results {
  readonly handlers: Set<ResultHandler>;
  /** Whether the writes behind an entry must still wait: for its outcome, or for a handler to hear its reply. */
  isOpen(entry: Entry | undefined): boolean;
}

const FIRST_PAUSE = 1000;
const LONGEST_PAUSE = 60_000;

export function createResults(core: Core, { log, presence, entries, commands, insist, isOursToSend }: Disk): Results {
  const { clock, jobs, intake } = core;
  const handlers = new Set<ResultHandler>();
  const telling = new Set<string>();
  let lastKept = Promise.resolve();

  const isOurs = (entry: Entry | undefined): boolean => !!entry?.isUnhandled && entry.owner === presence.tab;

  /**
   * Later writes wait for the handler, so one that awaits such a write times out. It is then not called again, which
   * would make that write twice: the writes go, and it runs on.
   */
  function call(heard: Job, handler: () => unknown): Promise<unknown> {
    const since = intake.serial;
    const isAwaitedBehind = (job: Job): boolean =>
      job.serial > since && isAwaited(job) && !!orderingOf(core)?.aheadOf(job);
    return within(core, heard, HOOK_TIMEOUT, 'onResult', handler()).catch((error: unknown) => {
      if (!(error instanceof AttemptTimeoutError && [...jobs.all].some(isAwaitedBehind))) throw error;
      core.report(error);
    });
  }

  /** Resolves to whether the handlers have heard it. */
  async function tellOnce(id: string, entry: Entry): Promise<boolean> {
    const { meta } = entry.options;
    const [body, replyBody] = await log.transact((draft) =>
      Promise.all([entry.body, entry.reply?.body].map(draft.read)),
    );
    const request = requestFrom(entry, body);
    const heard = intake.createJob(request, {}, 0, 0);
    if (!handlers.size) return false;
    for (const handler of [...handlers]) {
      // The reply may have been cleared meanwhile. Another user must not be shown it, so it is kept for its own.
      if (!isOurs(entries.all.get(id)) || entry.user !== signedInUser(core)) return false;
      const response = responseFrom(entry.reply!, replyBody);
      await call(heard, () => handler({ id, request: toRequest(request), meta, response, fetch: core.network.send }));
    }
    return true;
  }

  /** Tries again and again until no handler fails. */
  async function tell(id: string, entry: Entry): Promise<void> {
    for (let pause = FIRST_PAUSE; !jobs.isClosed; pause = Math.min(pause * 2, LONGEST_PAUSE)) {
      try {
        const isHeard = await tellOnce(id, entry);
        await insist((draft) => {
          const current = entryIn(draft, id);
          if (isOurs(current) || (isHeard && current?.isUnhandled)) {
            commands.update(draft, id, { owner: undefined, isUnhandled: !isHeard });
          }
        });
        break;
      } catch (error) {
        core.report(error);
        await new Promise<void>((resolve) => clock.after(pause, resolve));
      }
    }
    telling.delete(id);
  }

  entries.watch((id, entry, previous) => {
    if (!isOurs(entry) || telling.has(id)) return;
    telling.add(id);
    // A fresh reply holds back the writes behind it. Kept ones take turns, or an older could be applied over a newer.
    if (isOursToSend(previous)) void tell(id, entry!);
    else lastKept = lastKept.then(() => tell(id, entry!));
  });

  return {
    handlers,
    isOpen: (entry) => isPending(entry) || (!!entry?.isUnhandled && (!!entry.owner || handlers.size > 0)),
  };
}
