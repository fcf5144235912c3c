import { idsIn } from './writes.js';

function describe({ id, method, path, isKeyed, isBlob, storedAt }) {
  const traits = [isKeyed ? 'keyed' : 'unkeyed', isBlob ? 'blob' : 'text', storedAt ? 'confirmed' : 'unconfirmed'];
  return `${method} ${path} (${id}, ${traits.join(', ')})`;
}

const isWithin = (path, other) => `${path}/`.startsWith(`${other}/`);

function shareOrder(a, b) {
  if (a.sequence !== undefined || b.sequence !== undefined) return a.sequence !== false && a.sequence === b.sequence;
  return isWithin(a.path, b.path) || isWithin(b.path, a.path);
}

/** Within a page, the call order counts. Between pages, a write is earlier once it is known to be stored. */
const isEarlier = (a, b) => (a.page === b.page ? a.calledAt < b.calledAt : a.storedAt < b.calledAt);

/** The reasons for which a write may be in `failed()`. A later write can then supersede it. */
function excusesFor({ isKeyed, isReconciled, isBlob, storedAt, abortAfter }, isBesideOld) {
  // A tab of an old release may be the one to send it, and has no `reconcile`.
  const excuses = isKeyed || (isReconciled && !isBesideOld) ? [] : ['unknown-outcome'];
  if (abortAfter !== undefined) excuses.push('aborted');
  // Its page may have died while the body was being read.
  if (isBlob && !storedAt) excuses.push('unreadable');
  return excuses.length > 0 ? [...excuses, 'superseded'] : [];
}

function* faultsOfWrite(write, effects, reason, isBesideOld) {
  if (effects.length > 1) yield `doubled: ${describe(write)} had ${effects.length} effects`;
  if (effects.some(({ method, path, body }) => method !== write.method || path !== write.path || body !== write.body)) {
    yield `altered: ${describe(write)}`;
  }
  if (reason && !excusesFor(write, isBesideOld).includes(reason)) yield `given up: ${describe(write)} is ${reason}`;
  // One that was aborted before it was on disk leaves no trace.
  if (write.storedAt && !effects.length && !reason && write.abortAfter === undefined) yield `lost: ${describe(write)}`;
}

function* faultsOfOrder(arrivals) {
  for (const [index, late] of arrivals.entries()) {
    const early = arrivals.find((other, at) => at < index && isEarlier(late, other) && shareOrder(late, other));
    if (early) yield `out of order: ${describe(early)} overtook ${describe(late)}`;
  }
}

/** Whether the app has called a request, or has declared it: the probe, the lookup of `reconcile`, or the bulk endpoint. */
function isAskedFor({ method, path, id }, writesById, isBatched) {
  const [, lookedUp] = /^\/arrivals\/(\d+)$/.exec(path) ?? [];
  if (method === 'GET') return path === '/health' || !!writesById.get(Number(lookedUp))?.isReconciled;
  if (path === '/$batch') return isBatched && method === 'POST';
  return writesById.get(id)?.method === method && writesById.get(id).path === path;
}

/**
 * Lists every broken promise of a run. `writes` have the `page` that made them, and `calledAt` and (if `persisted` was
 * seen to resolve) `storedAt` on one clock. `effects` are in the server's order, `aborts` and
 * `lastSentAt` are on the device's clock, `log` has all that the server got, and the rest is the final outbox.
 */
export function audit({
  writes,
  effects,
  stored,
  failed,
  aborts = [],
  lastSentAt = new Map(),
  log = [],
  isBatched,
  isBesideOld,
}) {
  const reasons = new Map(failed);
  const effectsById = new Map();
  for (const effect of effects) {
    const [id] = idsIn(effect);
    effectsById.set(id, [...(effectsById.get(id) ?? []), effect]);
  }
  const writesById = new Map(writes.map((write) => [write.id, write]));
  // A write that was given up on may still be on the wire while the next one goes.
  const arrivals = [...effectsById.keys()].filter((id) => !reasons.has(id)).map((id) => writesById.get(id));
  return [
    ...log
      .filter((request) => !isAskedFor(request, writesById, isBatched))
      .map(({ method, path }) => `not asked for: ${method} ${path}`),
    ...stored.map((id) => `stuck: ${describe(writesById.get(id))}`),
    ...writes.flatMap((write) => [
      ...faultsOfWrite(write, effectsById.get(write.id) ?? [], reasons.get(write.id), isBesideOld),
    ]),
    ...aborts
      .filter(({ id, toldAt }) => lastSentAt.get(id) > toldAt)
      .map(
        ({ id, toldAt }) =>
          `sent after its abort: ${describe(writesById.get(id))}, by ${lastSentAt.get(id) - toldAt} ms`,
      ),
    ...faultsOfOrder(arrivals.filter(({ storedAt, sequence }) => storedAt && sequence !== false)),
  ];
}
