import type { Timer } from '../core/clock.js';
import type { Core } from '../core/feature.js';
import { cutOff, errorFor, makeCancellable } from '../core/job.js';
import type { Job } from '../core/model.js';
import { failure } from '../core/results.js';
import { isWrite } from '../core/safety.js';
import { AttemptTimeoutError } from '../errors.js';
import type { TimeoutOptions } from '../features/timeouts.js';
import { addressOf } from '../http/address.js';
import { asTextOrFile } from '../http/text-or-file.js';
import type { Bulk } from './bulk.js';
import { sharedInit } from './grouping.js';
import { createSettlement, noResultFor } from './settlement.js';
import type { Unpack } from './unpack.js';

/** Sends a call of several items. Resolves when the endpoint has shown how it takes it, and never rejects. */
export async function sendBulk(bulk: Bulk, unpack: Unpack, core: Core): Promise<void> {
  const { endpoint, call, request, body, items } = bulk;
  const { clock } = core;
  const { attemptTimeout }: Job<object, TimeoutOptions>['options'] = items[0]!.job.options;
  const settlement = createSettlement(bulk, core, restartTimer);
  const wire = new AbortController();
  const unwanted = new Set<number>();
  let timer: Timer | undefined;

  /** Fails one item. The call is cancelled once that has befallen them all. */
  function cut(index: number, reason: unknown): void {
    settlement.give(index, failure(reason));
    if (unwanted.add(index).size === items.length) wire.abort(reason);
  }

  const unlisten = items.map(({ job }, index) => {
    const signal = makeCancellable(job);
    const onAbort = (): void => cut(index, signal.reason);
    signal.addEventListener('abort', onAbort);
    return () => signal.removeEventListener('abort', onAbort);
  });

  function timeOut(): void {
    for (const index of settlement.open) {
      const { job } = items[index]!;
      cutOff(job, errorFor(job, AttemptTimeoutError, `the attempt took over ${attemptTimeout} ms`));
    }
  }

  /** Items wait their turn on the server, so an attempt may begin only when another has its result. */
  function restartTimer(attempts = 1): void {
    clock.cancel(timer);
    if (attemptTimeout) timer = clock.after(attemptTimeout * attempts, timeOut);
  }

  const shared = sharedInit(items[0]!.request);
  const headers = new Headers(request.headers);
  for (const [name, value] of shared.headers) headers.set(name, value);

  const init = { ...shared, headers, body: body && asTextOrFile(body, headers), signal: wire.signal };
  const captured = { ...addressOf(request.url), method: request.method, init, carrier: request };
  // The seam `send` gets a job of the call's own, so that no item's timeout or abort is taken for the call's.
  const standIn: Job = { ...items[0]!.job, request: captured, options: {}, controller: undefined };

  // A streamed reply starts only when its writes are done, since they may set cookies.
  const writes = endpoint.protocol.decodeStream ? items.filter(({ job }) => isWrite(job)).length : 0;
  restartTimer(Math.max(1, writes));
  core.sender.depart(call, [...call.jobs]);
  try {
    const response = await core.sender.send(standIn, captured);
    settlement.noteReply(response);
    const cause = await unpack(bulk, response, settlement, core).catch((error: unknown) => error);
    for (const index of settlement.open) settlement.lose(index, noResultFor(items[index]!, cause));
  } catch (error) {
    if (settlement.open.size > 0) endpoint.health.unreached(request.url, clock.now());
    for (const index of settlement.open) settlement.lose(index, error);
  }
  for (const stop of unlisten) stop();
  clock.cancel(timer);
  wire.abort();
}
