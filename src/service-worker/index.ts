export { deliverInBackground } from './deliver-in-background.js';
export type { BackgroundOptions } from './options.js';
export { wakeWorker } from './wake-worker.js';
