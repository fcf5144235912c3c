// The five guarantees. Each check takes the record of a visit, and that of the same page under plain fetch, and yields
// what is wrong. None knows how the product keeps them.
import { probeUrl, receiptUrl } from './network.js';
import { SECRET } from './pages.js';
import { headersOf } from './visit.js';

const DEFAULT_ATTEMPTS = 3;
/** The default backoffs come to under a second, and an earlier write is awaited for five. */
const LONGEST_PAUSE = 6000;
const CALLER_IS_THERE_FOR = 10_000;
const ERRORS_OF_THE_UNSENT = ['WaitTimeoutError', 'QueueFullError', 'StorageError'];

const isWrite = ({ method }) => method !== 'GET';
const isOk = ({ status }) => status >= 200 && status < 300;
const namesAWait = ({ headers }) => !!headers?.['retry-after'];
const isFailure = (attempt) => attempt.error || attempt.status >= 500;
const mayHaveRun = (attempt) => isFailure(attempt) || attempt.ran;
const tellsOfALimit = (attempt) =>
  attempt.isRefusal || namesAWait(attempt) || /r=\d\d?;/.test(attempt.headers?.ratelimit) || isSpent(attempt);
const isSpent = ({ headers }) => headers?.['x-ratelimit-remaining'] === 0;
const isUnderConfiguredLimit = ({ url }, { limitedPrefix }) => !!limitedPrefix && url.startsWith(limitedPrefix);
const wasOpenAt = (time, { endedAt = Infinity }) => endedAt > time;

export const nameOf = ({ id, method, url }) => `call ${id}, ${method} ${url},`;

function* sendsOnlyWhatWasCalled({ page, attempts, outcomes, batches, survival, addedHeaders = [] }) {
  for (const { call, request, isBulk, sentAt } of attempts) {
    const outcome = outcomes.find((made) => made.call === call);
    if (!outcome) {
      const { origin } = new URL(request.url);
      const declared = { probe: probeUrl(origin, page), reconcile: receiptUrl(origin, page) }[survival];
      if (!request.url.startsWith(declared) || request.method !== 'GET')
        yield `${request.method} ${request.url} was never called`;
      continue;
    }
    if (isBulk && !batches) yield `${nameOf(call)} went in a bulk call`;
    if (outcome.isAborted && sentAt > outcome.endedAt) yield `${nameOf(call)} was sent after its abort`;
    if (!request) continue;
    for (const part of ['method', 'url', 'body']) {
      if (request[part] !== call[part]) yield `${nameOf(call)} arrived with the ${part} ${request[part]}`;
    }
    // `batchHandler` gives an item the headers of its bulk call too.
    const given = headersOf(call);
    for (const name of Object.keys({ ...given, ...(!isBulk && request.headers) })) {
      if (request.headers[name] === given[name] || addedHeaders.includes(name)) continue;
      yield `${nameOf(call)} arrived with ${name}: ${request.headers[name]}`;
    }
  }
}

function* tellsOnlyWhatHappened({ outcomes, survival }) {
  const reconciles = survival === 'reconcile';
  for (const { call, attempts, status, replyTo, error, isStored } of outcomes) {
    // The reply to a bulk call that failed as a whole is the reply to each request in it.
    const isOwn = (attempt) => attempt === replyTo || (attempt.isBulk && replyTo?.isBulk && status >= 400);
    const isReal = attempts.some((attempt) => isOwn(attempt) && attempt.status === status);
    const runs = attempts.filter(({ ran }) => ran).length;
    if (status && !isReal && !(reconciles && runs > 0)) yield `${nameOf(call)} got a ${status} that it was never sent`;
    if (ERRORS_OF_THE_UNSENT.includes(error) && runs > 0) yield `${nameOf(call)} ran, but its caller got a ${error}`;
    if (!['POST', 'PATCH'].includes(call.method)) continue;
    if (runs > 1) yield `${nameOf(call)} ran ${runs} times`;
    const hasKey = attempts.every(({ request }) => request?.headers['idempotency-key']);
    if (!hasKey && !(reconciles && isStored) && attempts.slice(0, -1).some(mayHaveRun)) {
      yield `${nameOf(call)} went again after an attempt that may have run`;
    }
  }
}

function* keepsNoCaller(record) {
  for (const outcome of record.outcomes.filter(({ isStored }) => !isStored)) {
    const { call, attempts, calledAt, endedAt } = outcome;
    if (endedAt === undefined) yield `${nameOf(call)} was never answered`;
    if (endedAt > calledAt + call.abortAfter) yield `${nameOf(call)} was kept after its abort`;
    // A 503 that names a wait is a refusal, if the request is safe to repeat.
    const failures = attempts.filter((attempt) => isFailure(attempt) && !namesAWait(attempt));
    if (failures.length > DEFAULT_ATTEMPTS) yield `${nameOf(call)} failed ${failures.length} times`;
    const isLimited = ({ call: other, ...attempt }) =>
      other?.collection.origin === call.collection.origin && tellsOfALimit(attempt);
    if (failures.length === 0 || isUnderConfiguredLimit(call, record) || record.attempts.some(isLimited)) continue;
    for (const failure of failures) {
      const pause = (attempts[attempts.indexOf(failure) + 1]?.sentAt ?? endedAt) - failure.endedAt;
      if (pause > LONGEST_PAUSE) yield `${nameOf(call)} was kept for ${pause} ms after a failure`;
    }
  }
}

/** The cases that the fourth guarantee leaves out. */
function mayBeWorse(outcome, record) {
  const { call, calledAt, endedAt = Infinity } = outcome;
  const { origin } = call.collection;
  const heard = record.attempts.filter((attempt) => attempt.endedAt <= endedAt);
  const isBad = (attempt) => isFailure(attempt) || attempt.isCut || tellsOfALimit(attempt);
  const troubled = new Set(heard.filter(isBad).map((attempt) => attempt.call?.collection));
  const earlier = record.outcomes.slice(0, record.outcomes.indexOf(outcome));
  // In a bulk call the first of a burst waits for the rest too.
  const later = record.outcomes
    .slice(earlier.length + 1)
    .filter((other) => record.batches && other.calledAt === calledAt);
  const isOpenHere = (other) => other.call.collection.origin === origin && wasOpenAt(calledAt, other);
  const open = earlier.filter(isOpenHere);
  const isRelated = ({ url }) => `${url}/`.startsWith(`${call.url}/`) || call.url.startsWith(`${url}/`);
  // Requests that only wait for their own troubled collection are no burst.
  const isInBurst = (other) =>
    isWrite(other.call) === isWrite(call) &&
    (!troubled.has(other.call.collection) ||
      other.attempts.some((attempt) => attempt.sentAt <= calledAt && wasOpenAt(calledAt, attempt)));
  const { trouble } = record;
  const coversOrigin = !trouble.collections && trouble.affects(call.collection) && heard.some(tellsOfALimit);
  return (
    troubled.has(call.collection) ||
    isUnderConfiguredLimit(call, record) ||
    open.some(({ call: other }) => isWrite(other) && (isWrite(call) ? isRelated(other) : other.url === call.url)) ||
    coversOrigin ||
    [...open, ...later.filter(isOpenHere)].filter(isInBurst).length >= 6
  );
}

function* isNeverWorseThanFetch(record, plain) {
  for (const outcome of record.outcomes) {
    const { call, status, error, isStored, isTabClosed, calledAt, endedAt = Infinity } = outcome;
    const byFetch = plain.outcomes.find((other) => other.call === call);
    const isAppsDoing = outcome.isAborted || isTabClosed || error === 'ReplacedError';
    if (!isOk(byFetch) || isAppsDoing || (isStored && call.hasCredential)) continue;
    const delay = endedAt - calledAt - (byFetch.endedAt - byFetch.calledAt);
    // Which of two DELETEs of one record gets the 404 is a race.
    const hasFailed = !isOk(outcome) && status !== 404;
    if ((!hasFailed && delay < 1000) || mayBeWorse(outcome, record)) continue;
    yield `${nameOf(call)} ${hasFailed ? `got ${status ?? error}, unlike fetch` : `took ${delay} ms longer than fetch`}`;
  }
}

function* losesNoStoredWrite({ outcomes, failed, stillStored, written }) {
  for (const outcome of outcomes.filter(({ isStored }) => isStored)) {
    const { call, attempts, error, isAborted, isTabClosed, calledAt, endedAt } = outcome;
    const isDelivered = attempts.some(({ ran, status }) => ran || (call.method === 'DELETE' && status === 404));
    const isWithdrawn = isAborted || error === 'ReplacedError' || (isTabClosed && call.replace);
    const isWithCaller = !isOk(outcome) && error !== 'ClosedError' && endedAt - calledAt <= CALLER_IS_THERE_FOR;
    if (endedAt === undefined || stillStored.has(call.id)) yield `${nameOf(call)} never ended`;
    else if (!isDelivered && !failed.has(call.id) && !isWithdrawn && !isWithCaller) yield `${nameOf(call)} was lost`;
  }
  if (written.some((text) => text.includes(SECRET))) yield 'a credential reached the disk';
}

export const guarantees = {
  'sends only what was called': sendsOnlyWhatWasCalled,
  'tells only what happened': tellsOnlyWhatHappened,
  'keeps no caller': keepsNoCaller,
  'is never worse than fetch': isNeverWorseThanFetch,
  'loses no stored write': losesNoStoredWrite,
};

export const violationsOf = (record, plain) =>
  Object.entries(guarantees).flatMap(([guarantee, check]) =>
    [...check(record, plain)].map((what) => ({ guarantee, what })),
  );
