import { newJob } from '../queue/new-job.js';
import { toRequest } from '../request/capture.js';
import { callHook } from '../send/hooks.js';
import { capturedFrom, readReply } from './codec.js';
import { entryOf, insist, update, type Filed, type Shelf } from './shelf.js';

const FIRST_PAUSE = 1000;
const LONGEST_PAUSE = 60_000;

/** Tells the `onResult` handlers of a stored reply, again and again until none of them fails. */
export async function handleResult(shelf: Shelf, filed: Filed, pause = FIRST_PAUSE): Promise<void> {
  const { host, log, presence, handlers } = shelf;
  const { id, entry } = filed;
  if (filed.isHandling || host.isClosed || !entry?.isUnhandled || entry.owner !== presence.tab) return;
  filed.isHandling = true;
  try {
    const [body, response] = await log.transact((draft) =>
      Promise.all([entry.body && draft.read(entry.body), readReply(draft, entry.reply!)]),
    );
    const { options, user } = entry;
    const request = capturedFrom(entry, body);
    const job = filed.job ?? newJob(request, options, user, 0, 0);
    // Another user must not be shown this reply, so it is kept for its own.
    const listening = user === host.user() ? [...handlers] : [];
    for (const handler of listening) {
      const result = {
        id,
        request: toRequest(request),
        meta: options.meta,
        response: response.clone(),
        fetch: host.fetch,
      };
      await callHook(host, job, 'onResult', () => handler(result));
    }
    await insist(shelf, (draft) => {
      if (entryOf(draft, id)?.isUnhandled) update(draft, id, { owner: undefined, isUnhandled: !listening.length });
    });
    filed.isHandling = false;
  } catch (error) {
    host.emit?.('error', filed.job, { error });
    host.clock.at(host.clock.now() + pause, () => {
      filed.isHandling = false;
      void handleResult(shelf, filed, Math.min(pause * 2, LONGEST_PAUSE));
    });
  }
}
