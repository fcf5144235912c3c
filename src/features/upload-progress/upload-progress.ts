import type { Timer } from '../../core/clock.js';
import type { Feature } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Job } from '../../core/model.js';
import { signalFor } from '../../core/sender.js';
import { AttemptTimeoutError } from '../../errors.js';
import { isStream, isWriteMethod, type Captured } from '../../http/capture.js';
import { toRequest } from '../../http/changes.js';
import { withReadableForm } from '../../http/form.js';
import { aBoolean, aPositive, orUnset } from '../../utils/check.js';
import { unwatched } from '../../utils/unwatched.js';
import { PROGRESS, type Progress } from './progress.js';
import { sendByXhr, suitsXhr } from './xhr.js';

export interface UploadOptions {
  /** Reports on the ticket how much of the body has been sent. Default `false`. */
  progress?: boolean;
  /** Cuts off an attempt that has sent and received nothing for so many milliseconds. Default: never. */
  stallTimeout?: number | false;
}

type UploadJob = Job<object, UploadOptions>;

/** XMLHttpRequest goes past every wrapper of the global `fetch`, so it is used only when asked for. */
const isWatched = ({ options }: UploadJob): boolean => !!(options.progress || options.stallTimeout);

const hasWholeBody = ({ method, init, carrier }: Captured): boolean =>
  isWriteMethod(method) && !isStream(init?.body) && !!(carrier ?? init?.body);

/** Tells how much of an upload has been sent, and cuts off one that has stalled. */
export const uploadProgress: Feature<{ requestOptions: UploadOptions }> = {
  name: 'uploadProgress',
  checks: { requestOptions: { progress: aBoolean, stallTimeout: orUnset(aPositive) } },
  setUp(core) {
    const { clock } = core;
    const progress = new WeakMap<Job, Progress>();
    // The app's own `fetch` must see every request, and a service worker has no XMLHttpRequest.
    const { fetch: wrapped }: { fetch?: unknown } = core.options;
    if (wrapped || !globalThis.XMLHttpRequest) return {};

    function upload(job: UploadJob, request: Request, body: Blob, given: AbortSignal | undefined): Promise<Response> {
      const { stallTimeout } = job.options;
      const stalled = new AbortController();
      let timer: Timer | undefined;

      function noteMovement(): void {
        if (!stallTimeout) return;
        clock.cancel(timer);
        timer = clock.after(stallTimeout, () =>
          stalled.abort(errorFor(job, AttemptTimeoutError, `nothing was sent or received for ${stallTimeout} ms`)),
        );
      }

      function onUpload(loaded: number): void {
        noteMovement();
        progress.set(job, { loaded, total: body.size });
        core.changed();
      }

      onUpload(0);
      const signal = given ? AbortSignal.any([given, stalled.signal]) : stalled.signal;
      return sendByXhr(request, body, { signal, onUpload, onDownload: noteMovement }).finally(() =>
        clock.cancel(timer),
      );
    }

    async function send(job: UploadJob, captured: Captured, byFetch: () => Promise<Response>): Promise<Response> {
      const signal = signalFor(job, captured) ?? undefined;
      const request = toRequest(captured);
      // What cannot be read back, such as a form inside a `Request` in WebKit, can still be sent.
      const body = suitsXhr(request) ? await unwatched(request.blob()) : undefined;
      // An attempt that was cut off meanwhile has a new signal by now.
      signal?.throwIfAborted();
      return body ? upload(job, request, body, signal) : byFetch();
    }

    core.provide(PROGRESS, (job) => progress.get(job));

    return {
      accept: (job, { body }) => (isWatched(job) ? withReadableForm(job.request, body) : undefined),
      send: (job, request, next) =>
        isWatched(job) && hasWholeBody(request) ? send(job, request, () => next(job, request)) : next(job, request),
    };
  },
};
