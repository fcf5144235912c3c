import { isWriteMethod } from '../http/capture.js';
import { aCount, aFunction, checkOptions } from '../utils/check.js';

export interface BatchHandlerOptions {
  /** The most items in one call. Default 100. */
  maxSize?: number;
  /** The largest body of a call, in bytes. Default 1,000,000. */
  maxBytes?: number;
  /** How many items of one call run at a time. Default 16. */
  concurrency?: number;
  /** Whether an item may run as part of a call. The client sends any other by itself. Default: all may. */
  match?: (item: Request) => boolean;
  /** Whether an item may set a cookie. No reply leaves until these are done, so that it can. Default: every write. */
  setsCookies?: (item: Request) => boolean;
  /** Hears what `handle` throws, for which the item gets a 500, and what the two above throw. Default `console.error`. */
  onError?: (error: unknown) => void;
}

export type Settings = Required<BatchHandlerOptions>;

export function readOptions(options: BatchHandlerOptions): Settings {
  const checks = {
    maxSize: aCount,
    maxBytes: aCount,
    concurrency: aCount,
    match: aFunction,
    setsCookies: aFunction,
    onError: aFunction,
  };
  checkOptions(options, checks, 'batchHandler');
  return {
    maxSize: options.maxSize ?? 100,
    maxBytes: options.maxBytes ?? 1_000_000,
    concurrency: options.concurrency ?? 16,
    match: options.match ?? (() => true),
    setsCookies: options.setsCookies ?? (({ method }) => isWriteMethod(method)),
    onError: options.onError ?? console.error,
  };
}
