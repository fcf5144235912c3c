import { addressOf } from '../../http/address.js';
import { canHaveBody, withOrigin } from '../../http/rebuild.js';

export interface Transfer {
  signal: AbortSignal;
  onUpload(loaded: number): void;
  onDownload(): void;
}

/** Whether XMLHttpRequest can send this as fetch would. */
export function suitsXhr(request: Request): boolean {
  const { url, credentials, redirect, mode, integrity, keepalive, referrer, referrerPolicy } = request;
  // It always sends cookies to its own origin.
  if (credentials === 'omit' && addressOf(url).origin === location.origin) return false;
  const hasUsualReferrer = referrer === 'about:client' && !referrerPolicy;
  return redirect === 'follow' && mode === 'cors' && !integrity && !keepalive && hasUsualReferrer;
}

function responseOf(xhr: XMLHttpRequest, request: Request): Response {
  const { status, statusText, responseURL: url } = xhr;
  const headers = new Headers();
  for (const [, name, value] of xhr.getAllResponseHeaders().matchAll(/^([^:]+):(.*)$/gm))
    headers.append(name!.trim(), value!);
  const response = new Response(canHaveBody(status) ? xhr.response : null, { status, statusText, headers });
  return withOrigin(response, {
    url,
    redirected: url !== request.url.split('#')[0],
    type: addressOf(url).origin === location.origin ? 'basic' : 'cors',
  });
}

/** Like fetch, which cannot tell how much has been sent. It resolves only once the whole reply has come. */
export function sendByXhr(request: Request, body: Blob, { signal, onUpload, onDownload }: Transfer): Promise<Response> {
  const xhr = new XMLHttpRequest();
  const abort = (): void => xhr.abort();
  const loaded = new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener('abort', abort);
    xhr.addEventListener('load', resolve);
    // It follows every ending: an error, a connection that has timed out, or the browser's abort when the page is left.
    xhr.addEventListener('loadend', () => reject(signal.aborted ? signal.reason : new TypeError('Failed to fetch')));
    xhr.addEventListener('progress', onDownload);
    xhr.upload.addEventListener('progress', (event) => onUpload(event.loaded));
    xhr.upload.addEventListener('load', () => onUpload(body.size));
    xhr.open(request.method, request.url);
    xhr.responseType = 'arraybuffer';
    xhr.withCredentials = request.credentials === 'include';
    for (const [name, value] of request.headers) xhr.setRequestHeader(name, value);
    xhr.send(body);
  });
  return loaded.then(() => responseOf(xhr, request)).finally(() => signal.removeEventListener('abort', abort));
}
