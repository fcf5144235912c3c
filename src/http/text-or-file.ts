import { orUndefined } from '../utils/or-undefined.js';

/**
 * Bytes as a body that any wrapper of fetch can send. Capacitor's turns an `ArrayBuffer` or a plain `Blob` into `{}`,
 * and sends a `File` as it is unless its type is JSON.
 */
export function asTextOrFile(bytes: ArrayBuffer, headers: Headers | undefined): string | File {
  const type = headers?.get('content-type') ?? '';
  const decode = (): string => new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  return (/^text|json|urlencoded/i.test(type) && orUndefined(decode)) || new File([bytes], 'body', { type });
}
