import { writeSync } from 'node:fs';
import { parentPort, workerData as cap } from 'node:worker_threads';

/** Of the processor's time, which other tests on the machine do not use up. */
const MOST_SECONDS = 45;

function kill(reason) {
  writeSync(2, `${reason}\n`);
  process.kill(process.pid, 'SIGKILL');
}

setInterval(() => {
  const { user, system } = process.cpuUsage();
  if (process.memoryUsage.rss() > cap * 2 ** 20) kill(`More than ${cap} MiB are resident.`);
  if (user + system > MOST_SECONDS * 1e6) kill(`It has worked for more than ${MOST_SECONDS} seconds.`);
}, 5);
parentPort.postMessage('watching');
