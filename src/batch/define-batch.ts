import { aBoolean, aFunction, checkOptions } from '../request/check.js';
import { batchChecks, type BatchProtocol } from './protocol.js';

export interface BatchAdapter {
  protocol: BatchProtocol;
}

/** Turns a bulk protocol into an adapter for a rule's `batch`. */
export function defineBatch(protocol: BatchProtocol): BatchAdapter {
  checkOptions(
    protocol,
    { ...batchChecks, group: aFunction, accepts: aFunction, encode: aFunction, decode: aFunction, keepsOrder: aBoolean, carriesHeaders: aBoolean },
    'defineBatch',
    ['match', 'encode', 'decode'],
  );
  return { protocol };
}
