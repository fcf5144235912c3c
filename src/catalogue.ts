/** For each feature, in order, the names that it adds. */
export type Catalogue = Readonly<Record<string, string>>;

/**
 * Every built-in feature, with the names that it adds. The core knows none of them: this list lets an error name the
 * import that is missing, and is the one order in which gates and steps are asked. An app's own come after.
 */
export const CATALOGUE: Catalogue = {
  users: 'user',
  pauses: 'pause resume isPaused',
  buckets: 'burst',
  padding: '',
  resourceTiming: '',
  refusals: 'isThrottled',
  slowStart: '',
  quotas: '',
  learnedRates: '',
  serverLimits: '',
  sharedLimits: '',
  retries: 'retry',
  idempotencyKeys: 'idempotencyKey',
  auth: 'reauthenticate isSignedOut',
  // Before `replace`, or each call of a debounce would stop the platform's timer and start it again.
  delays: 'delay',
  replace: 'replace',
  ordering: 'sequence',
  dedupe: 'dedupe',
  timeouts: 'attemptTimeout',
  batching: 'batch',
  prepare: 'prepare',
  outbox: 'persist acceptAfter probe reconcile keyLifetime onResult stored failed clear',
  pendingWrites: 'pending restored',
  tempIds: 'tempId realId creates idOf',
  fairness: '',
  tickets: 'enqueue tickets',
  tasks: 'run',
  events: 'on',
  status: 'status subscribe idle eta',
  usage: 'usage budgets',
  configure: 'configure',
  install: 'install',
  maxQueued: 'maxQueued',
  keepalive: '',
  streams: 'concurrency.max',
  uploadProgress: 'progress stallTimeout',
  transience: 'isTransient',
  rejections: 'isRejected',
};
