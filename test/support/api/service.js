import { setTimeout as sleep } from 'node:timers/promises';

const reads = new Set(['GET', 'HEAD', 'OPTIONS']);

export const echo = ({ method, path, body }) => ({ json: { method, path, body } });

/** Fills in a reply's defaults, after waiting for its `delay` and `until`. */
export async function completeReply({ json, delay, until, ...reply }) {
  if (delay) await sleep(delay);
  await until;
  if (json === undefined) return { status: 200, headers: {}, ...reply };
  const headers = { 'content-type': 'application/json', ...reply.headers };
  return { status: 200, body: JSON.stringify(json), ...reply, headers };
}

/** The application behind the test API: scripted replies first, then `respond`, run once for each idempotency key. */
export function createService(respond) {
  const effects = [];
  const repliesByKey = new Map();
  const scripts = [];

  async function execute(request) {
    const reply = (await respond(request)) ?? echo(request);
    if (!reads.has(request.method) && (reply.status ?? 200) < 400) effects.push(request);
    return reply;
  }

  async function run(request) {
    const key = request.headers['idempotency-key'];
    if (key === undefined) return execute(request);
    if (!repliesByKey.has(key)) repliesByKey.set(key, execute(request));
    const reply = await repliesByKey.get(key);
    // A failure had no effect, so its key may be used again.
    if (reply.status >= 400) repliesByKey.delete(key);
    return reply;
  }

  return {
    effects,
    run,
    script(match, ...replies) {
      const matches =
        typeof match === 'function' ? match : ({ method, path }) => match === path || match === `${method} ${path}`;
      scripts.push({ matches, replies });
    },
    /** Gives the request's next scripted reply, or else what `handle` makes of it. */
    async answer(request, handle) {
      const scripted = scripts.find(({ matches, replies }) => replies.length > 0 && matches(request))?.replies.shift();
      const handled = !scripted || scripted.run ? await handle(request) : {};
      return completeReply({ ...handled, ...scripted });
    },
  };
}
