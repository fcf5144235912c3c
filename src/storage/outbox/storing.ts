import type { Core, Parts } from '../../core/feature.js';
import { isWaiting } from '../../core/job.js';
import type { Job } from '../../core/model.js';
import { isWrite } from '../../core/safety.js';
import type { Given } from '../../core/seams.js';
import { STORED } from '../../features/stored.js';
import { signedInUser, type UserOptions } from '../../features/users.js';
import { NEEDS_STORAGE, type OutboxMembers, type OutboxOptions } from '../../features/without-storage.js';
import { aFunction, check, refuse } from '../../utils/check.js';
import { unwatched } from '../../utils/unwatched.js';
import { useDatabase } from '../use-database.js';
import { acceptIfSlow } from './accept-after.js';
import { createAdoption } from './adoption.js';
import { createClaims } from './claims.js';
import { startDeadlines } from './deadlines.js';
import { openDisk } from './disk.js';
import { createExpiry } from './expiry.js';
import { createGate } from './gate.js';
import { createIntake } from './intake.js';
import { isAboutToLand } from './linger.js';
import { createListing } from './listing.js';
import { mirrorEntries } from './mirror.js';
import { holdForOmittedHeader } from './omitted-headers.js';
import { createOnce } from './once.js';
import { watchOutages } from './outages.js';
import { isLeftAtClose } from './outcomes.js';
import { createReads } from './reads.js';
import { createReconciler } from './reconcile.js';
import { createRemedies } from './remedies.js';
import { createResults } from './results.js';
import { shareRetryNow } from './retry-now.js';
import { createSettle } from './settle.js';
import { OUTBOX, type Outbox } from './shared.js';
import { watchUnstored } from './unstored.js';
import { keepUp } from './upkeep.js';
import { createWrites } from './writes.js';

type Persist = Pick<OutboxOptions, 'persist'>;

/** `persist: true` on a rule means its writes. A rule's function may pick a GET, but never what is `readOnly`. */
function isToBeStored(job: Job<Persist, Persist>, given: Given): boolean {
  const { options, route, task } = job;
  if (!options.persist || task) return false;
  if (isWrite(job) || (given.options as Persist | undefined)?.persist) return true;
  return route.settings.persist !== true && !options.readOnly;
}

function checkUser({ options }: Core<UserOptions>, where: string): void {
  if (!options.user) refuse(where, 'persist', NEEDS_STORAGE, true);
}

/** Puts the outbox's parts together, and on the core's seams. */
export function startStoring(
  core: Core<UserOptions & { rules?: Record<string, Persist> }>,
  name: string,
): Parts<OutboxMembers> {
  for (const [key, rule] of Object.entries(core.options.rules ?? {})) {
    if (rule.persist) checkUser(core, `rule "${key}"`);
  }
  const { database, release } = useDatabase(core, name);
  const disk = openDisk(database, core);
  const { log, presence, entries } = disk;
  const writes = createWrites(core.jobs);
  const writeOf: Outbox['writeOf'] = (job) => writes.byJob.get(job);
  const results = createResults(core, disk);
  const reads = createReads(core);
  const reconciler = createReconciler(core, disk, reads);
  const follow = mirrorEntries(core, disk, writes, results, reconciler.resolve);
  // After the mirror, which gives another tab's new write its job.
  const outages = watchOutages(core, reads, reconciler, entries, writes, database.closed);
  const intake = createIntake(core, disk, writes, (write) => follow(write, undefined));
  const claims = createClaims(core, disk);
  const settle = createSettle(core, disk, results);
  const adopt = createAdoption(core, disk, results);
  const expiry = createExpiry(core, disk, writes);
  const scheduleUpkeep = keepUp(core, disk, writes, results, expiry, adopt, () => {
    core.changed();
    outages.tryAgain();
    void adopt();
  });
  const gate = createGate(core, disk, writes, expiry);
  const unstored = watchUnstored(core, disk, writes);
  const actionsOn = createRemedies(core, disk, adopt);
  const retryNow = shareRetryNow(database.name, database.closed, outages.tryAgain);
  const withoutHeader = core.jobs.createHold('backoff');
  const onTheWire = new Set<Job>();

  const wakeSettling = (): void => writes.byId.forEach((write) => write.onChange?.());

  database.lingerWhile(() => {
    const [job] = onTheWire;
    return !!job && isAboutToLand(job);
  });

  const shared: Outbox = {
    log,
    entries,
    ready: unwatched(adopt().then(presence.survey).then(adopt)),
    writeOf,
    jobOf: (id) => writes.byId.get(id)?.job,
    count: (state, place) => entries.idsIn(signedInUser(core), state, place).size,
    once: createOnce(core.clock, disk),
    extend: (extension) => void disk.extensions.push(extension),
    causeOf: outages.causeOf,
    purposeOf: reads.purposeOf,
    actionsOn,
  };

  core.provide(OUTBOX, shared);
  core.provide(STORED, shared);

  return {
    accept(job, given) {
      reads.accept(job);
      if (!isToBeStored(job, given)) return;
      checkUser(core, 'throttle');
      intake.store(job, given);
    },
    isDurable: (job) => writes.byJob.has(job),
    onEnter(job) {
      const write = writeOf(job);
      if (write && !write.isRestored) acceptIfSlow(core, write);
      else if (!write && core.options.user) unstored.enter(job);
    },
    gate(job) {
      const write = writeOf(job);
      return write && (gate(write) ?? outages.gate(write));
    },
    onMove(job, from) {
      const write = writeOf(job);
      if (!write) return;
      outages.onMove(job);
      if (job.phase === 'running') claims.begin(write);
      if (from !== 'running') return;
      onTheWire.delete(job);
      core.clock.cancel(write.deadline);
      if (!isWaiting(job) && !isLeftAtClose(job.outcome)) return;
      claims.release(write);
      reconciler.onStopped(write);
      // Another tab may have given up on it during the attempt.
      if (write.entry?.endedAt) queueMicrotask(() => follow(write, write.entry));
    },
    claim(job, request) {
      const write = writeOf(job);
      return write ? claims.finish(write) : request;
    },
    prepare(job, request) {
      const write = writeOf(job);
      if (!write || holdForOmittedHeader(core, withoutHeader, write, request)) return request;
      return reconciler.intercept(write, request);
    },
    onSend(jobs) {
      const sent = jobs.flatMap((job) => writeOf(job) ?? []);
      if (sent[0]) onTheWire.add(sent[0].job);
      startDeadlines(core, sent);
      for (const { job } of sent) outages.onSend(job);
    },
    inspect: outages.inspect,
    judge: outages.judge,
    onVerdict(job, verdict, call) {
      const write = writeOf(job);
      if (write) write.attemptEndedAt = Date.now();
      outages.onVerdict(job, verdict, call);
    },
    onAnswer: (job) => core.clock.cancel(writeOf(job)?.acceptTimer),
    settle(job, outcome) {
      const write = writeOf(job);
      return write && settle(write, outcome);
    },
    onLeave(job, outcome) {
      const write = writeOf(job);
      if (!write) return unstored.leave(job, outcome);
      intake.forget(write);
      if (writes.byId.get(write.id) === write) writes.byId.delete(write.id);
    },
    onRules() {
      withoutHeader.releaseAll();
      outages.tryAgain();
      void adopt();
    },
    onRetryNow() {
      withoutHeader.releaseAll();
      retryNow();
      void adopt();
    },
    async onClose(drained) {
      wakeSettling();
      await Promise.all([drained, intake.written()]);
      await unwatched(log.transact(() => {}));
      await presence.leave();
      await release();
    },
    members: {
      ...createListing(core, disk, intake.written, actionsOn),
      onResult(handler) {
        check(handler, aFunction, 'onResult', 'handler');
        results.handlers.add(handler);
        scheduleUpkeep();
        void adopt();
        return () => {
          results.handlers.delete(handler);
          wakeSettling();
        };
      },
    },
  };
}
