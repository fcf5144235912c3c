export { defineBatch } from './batch/define-batch.js';
