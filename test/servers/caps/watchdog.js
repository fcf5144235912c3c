import { writeSync } from 'node:fs';
import { parentPort, workerData as cap } from 'node:worker_threads';

setInterval(() => {
  if (process.memoryUsage.rss() <= cap * 2 ** 20) return;
  writeSync(2, `More than ${cap} MiB are resident.\n`);
  process.kill(process.pid, 'SIGKILL');
}, 5);
parentPort.postMessage('watching');
