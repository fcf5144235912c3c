export * from './adapters/index.js';
export { defineBatch } from './define-batch.js';
export type {
  BatchContext,
  BatchOptions,
  BatchOutcome,
  BatchProtocol,
  ItemOutcome,
  StreamContext,
} from './protocol.js';
