import type { RequestHead } from '../../http/capture.js';
import { aBoolean, type Checks } from '../../utils/check.js';
import { urlBelow } from './endpoint.js';

export interface ODataOptions {
  /**
   * The server runs ordered items one by one and stops at the first failure, so writes that must stay in order may
   * share a call. ASP.NET Core OData does not. Default `false`.
   */
  keepsOrder?: boolean;
  /** Give each item's whole URL, for a server that takes no other. Default `false`: relative to the service root. */
  absoluteUrls?: boolean;
}

export const odataChecks: Checks = { keepsOrder: aBoolean, absoluteUrls: aBoolean };

/**
 * Whether OData can name the request relative to the service root. A leading `/` or `$`, or a colon in the first
 * segment, would be read as a path on the host, another item's result or another host.
 */
export const isODataItem = (root: string, request: RequestHead): boolean =>
  /^(GET|POST|PUT|PATCH|DELETE)$/.test(request.method) && /^\w[^/?:]*([/?]|$)/.test(urlBelow(root, request));
