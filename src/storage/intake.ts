import { failure, idOf, type Job } from '../queue/job.js';
import { withHeaders } from '../request/capture.js';
import { keyHeaderOf } from '../send/judge.js';
import { bodyOf, entryFor } from './codec.js';
import { sizeOf, unwatched, type Draft } from './draft.js';
import { REQUEST, type Body, type RequestEntry } from './format.js';
import { createKeeper } from './keeper.js';
import type { Filed, Shelf } from './shelf.js';
import type { Takeover } from './takeover.js';

interface Arrival {
  job: Job;
  entry: RequestEntry;
  body?: Body;
  /** The failed request that this one repeats. */
  replaces?: string;
  resolve(value?: Promise<void>): void;
  reject(error: unknown): void;
}

// Keeps one write from blocking the page.
const MOST_AT_ONCE = 1000;

/** Returns what writes a new job to disk, in call order and in one go with those called around it. */
export function createIntake(shelf: Shelf, takeover: Takeover): (job: Job) => void {
  const { host, log, presence, unseen } = shelf;
  const arrivals: Arrival[] = [];
  let isWriting = false;
  /** Set while an earlier call's body is still being read. */
  let reading: Promise<void> | undefined;

  function write(draft: Draft, { job, entry, body, replaces }: Arrival): void {
    if (replaces) draft.set(REQUEST + replaces);
    if (body !== undefined) Object.assign(entry, { body: draft.pack(body, job.user), size: sizeOf(body) });
    draft.set(REQUEST + job.id, entry);
  }

  function forget(job: Job): void {
    shelf.filed.delete(job.id!);
    unseen.delete(job);
  }

  function goUnstored({ job, reject }: Arrival, error: unknown): void {
    forget(job);
    job.keeper = undefined;
    reject(error);
    if (job.outcome) host.finish(job, job.outcome);
    host.release(job, 'storage');
  }

  async function writeAll(): Promise<void> {
    const group = arrivals.splice(0, MOST_AT_ONCE);
    // The next call need not wait for this commit, unless there is a backlog that it must not overtake.
    isWriting = arrivals.length > 0;
    const hasBacklog = isWriting;
    try {
      await log.append((draft) => {
        presence.renew(draft, true);
        for (const arrival of group) write(draft, arrival);
      });
      for (const { resolve } of group) resolve();
    } catch (error) {
      host.emit?.('error', undefined, { error });
      for (const arrival of group) goUnstored(arrival, error);
    }
    if (hasBacklog) await writeAll();
  }

  function queue(arrival: Arrival): void {
    arrivals.push(arrival);
    if (!isWriting) queueMicrotask(() => void writeAll());
    isWriting = true;
  }

  async function queueLater(
    arrival: Arrival,
    body: ReturnType<typeof bodyOf>,
    turn: Promise<void> | undefined,
  ): Promise<void> {
    const { job } = arrival;
    try {
      await turn;
      arrival.body = await body;
      const original = await takeover.find(job);
      if (original && !job.outcome && takeover.follow(job, original)) {
        forget(job);
        return arrival.resolve(original.keeper!.persisted);
      }
      if (original?.keeper) arrival.replaces = original.id;
      if (original?.key && job.key) {
        job.request = withHeaders(job.request, { [keyHeaderOf(job)]: (job.key = original.key) });
        arrival.entry = entryFor(job, presence.tab);
      }
      queue(arrival);
    } catch (error) {
      host.end(job, failure(error));
      goUnstored(arrival, error);
    }
  }

  host.hooks.enter.push((job) => {
    if (unseen.has(job)) host.hold(job, 'storage');
  });

  return (job) => {
    const entry = entryFor(job, presence.tab);
    const body = bodyOf(job);
    const filed: Filed = { id: idOf(job), job, isLoaded: true };
    const persisted = new Promise<void>((resolve, reject) => {
      const arrival: Arrival = { job, entry, resolve, reject };
      if (body instanceof Promise) unwatched(body);
      else if (!reading && !takeover.mayRepeat(job)) return queue({ ...arrival, body });
      const turn: Promise<void> = queueLater(arrival, body, reading).then(() => {
        if (reading === turn) reading = undefined;
      });
      reading = turn;
    });
    shelf.written = Promise.allSettled([shelf.written, persisted]).then(() => {});
    job.keeper = createKeeper(shelf, filed, job, persisted);
    shelf.filed.set(filed.id, filed);
    unseen.add(job);
  };
}
