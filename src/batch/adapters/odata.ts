import { createAdapter, type BatchAdapter } from '../define-batch.js';
import { checkAdapterOptions, type EndpointOptions } from './endpoint.js';
import { jsonBatchProtocol } from './json-batch.js';
import { odataChecks, type ODataOptions } from './odata-url.js';

export type ODataBatchOptions = EndpointOptions & ODataOptions;

/**
 * The JSON `$batch` of OData 4.01, for requests in the endpoint's directory. Binary bodies go alone.
 *
 * @example odataBatch({ endpoint: '/odata/$batch' })
 */
export function odataBatch(options: ODataBatchOptions): BatchAdapter {
  checkAdapterOptions(options, 'odataBatch', odataChecks);
  return createAdapter(jsonBatchProtocol(options));
}
