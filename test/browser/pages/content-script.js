// An extension's content script, which in Firefox sees the page's objects only through wrappers.
import { createThrottler } from '../../../src/index.js';

async function run() {
  const { fetch, enqueue } = createThrottler({
    rules: { '/api': { idempotencyKey: true, dedupe: true, retry: { minDelay: 1 } } },
  });
  const post = { method: 'POST', headers: new Headers({ 'x-app': 'a' }), body: new URLSearchParams({ a: 1 }) };
  const replies = [
    await fetch(`${location.origin}/api/write`, post),
    await fetch(new Request(`${location.origin}/api/spend`, { headers: { 'x-app': 'a' } })),
  ];
  const ticket = enqueue(`${location.origin}/api/spend`);
  await new Promise((resolve) => setTimeout(resolve, 100));
  return { statuses: replies.map(({ status }) => status), blockedBy: ticket.blockedBy };
}

void run()
  .catch((error) => `${error} ${error.stack}`)
  .then((outcome) => (document.title = JSON.stringify(outcome)));
