// For each feature, one use of it that must work whatever else is or is not in `use`.
import { QueueFullError, ReplacedError, UserChangedError, AttemptTimeoutError, idsBatch } from 'sluice-fetch/core';
import { expect, vi } from 'vitest';
import { advance, origin, range, watch } from '../rig.js';

const onePerSecond = { limit: { requests: 1, per: 1000 } };
const put = { method: 'PUT' };
const session = { user: 'ann' };

async function statusOf(reply) {
  const seen = watch(reply);
  await advance(5000);
  return seen.value?.status;
}

export const trials = {
  users: {
    options: { user: () => session.user },
    async run(open) {
      const reply = watch(open().call('/a'));
      session.user = 'bob';
      await advance(100);
      session.user = 'ann';
      expect(reply.error).toBeInstanceOf(UserChangedError);
    },
  },
  pauses: {
    async run(open) {
      const { core, call, sent } = open();
      core.pause();
      const reply = call('/a');
      await advance(100);
      expect(sent).toEqual([]);
      core.resume();
      expect(await statusOf(reply)).toBe(200);
    },
  },
  buckets: {
    async run(open) {
      const { call, sent } = open({ limit: { requests: 1, per: 1000, burst: 3 } });
      range(5, () => call('/a'));
      await advance(1500);
      expect(sent).toHaveLength(4);
    },
  },
  padding: {
    async run(open) {
      const { call, sent } = open({ limit: { requests: 1, per: 1000 } });
      range(3, () => call('/a'));
      await advance(1500);
      expect(sent).toHaveLength(2);
    },
  },
  resourceTiming: {
    async run(open) {
      const observe = vi.spyOn(PerformanceObserver.prototype, 'observe');
      vi.stubGlobal('document', globalThis.document ?? new EventTarget());
      await statusOf(open(onePerSecond).call('/a'));
      expect(observe).toHaveBeenCalledWith({ type: 'resource' });
      observe.mockRestore();
    },
  },
  slowStart: {
    async run(open) {
      const { call, sent } = open();
      range(20, () => call('/a'));
      await advance(9);
      expect(sent).toHaveLength(6);
    },
  },
  serverLimits: {
    run: (open) => trials.quotas.run(open),
  },
  quotas: {
    async run(open) {
      const { call, sent } = open({}, [new Response('ok', { headers: { ratelimit: '"all";r=0;t=60' } })]);
      await statusOf(call('/a'));
      await statusOf(call('/a'));
      expect(sent).toHaveLength(1);
    },
  },
  learnedRates: {
    async run(open) {
      const { call, sent } = open({ concurrency: 1 }, [200, 200, 429, 429, 429]);
      range(50, () => call('/a'));
      await advance(2000);
      expect(sent.length).toBeGreaterThan(6);
      expect(sent.length).toBeLessThan(15);
    },
  },
  sharedLimits: {
    async run(open) {
      const rule = { limit: { requests: 1, per: 60_000 } };
      const [first, second] = [open(rule), open(rule)];
      await statusOf(first.call('/a'));
      await statusOf(second.call('/a'));
      expect(second.sent).toEqual([]);
    },
  },
  rejections: {
    async run(open) {
      const asked = [];
      const { call } = open({ isRejected: ({ status }) => asked.push(status) > 0 });
      expect(await statusOf(call('/a'))).toBe(200);
      expect(asked).toEqual([200]);
    },
  },
  refusals: {
    async run(open) {
      const { call } = open({ isThrottled: ({ status }) => status === 400 && 100 }, [400]);
      expect(await statusOf(call('/a'))).toBe(200);
    },
  },
  retries: {
    run: async (open) => expect(await statusOf(open({}, [500]).call('/a'))).toBe(200),
  },
  transience: {
    async run(open) {
      const { call } = open({ isTransient: ({ status }) => status === 423 }, [423]);
      expect(await statusOf(call('/a'))).toBe(200);
    },
  },
  idempotencyKeys: {
    async run(open) {
      const { call, sent } = open({ idempotencyKey: 'x-request-id' });
      await statusOf(call('/a', {}, { method: 'POST' }));
      expect(sent[0].headers.get('x-request-id')).toMatch(/^[\da-f-]{36}$/);
    },
  },
  outbox: {
    options: { user: () => session.user },
    async run(open) {
      const { core, call } = open({ persist: true, acceptAfter: 0 }, [422]);
      expect(await statusOf(call('/a', {}, put))).toBe(202);
      const failed = watch(core.failed());
      await advance(100);
      expect(failed.value).toMatchObject([{ reason: 'rejected' }]);
    },
  },
  auth: {
    async run(open) {
      const reauthenticate = vi.fn();
      expect(await statusOf(open({ reauthenticate }, [401]).call('/a'))).toBe(200);
      expect(reauthenticate).toHaveBeenCalledOnce();
    },
  },
  replace: {
    async run(open) {
      const { call, paths } = open({ replace: 'draft' });
      const [older] = ['/old', '/new'].map((path) => watch(call(path, {}, put)));
      await advance(100);
      expect(older.error).toBeInstanceOf(ReplacedError);
      expect(paths()).toEqual(['/new']);
    },
  },
  delays: {
    async run(open) {
      const { call, sent } = open({ delay: 200 });
      const reply = call('/a');
      await advance(199);
      expect(sent).toEqual([]);
      expect(await statusOf(reply)).toBe(200);
    },
  },
  ordering: {
    async run(open) {
      const { call, paths } = open({ sequence: 'steps' });
      void call('/first');
      await statusOf(call('/second', { priority: 5 }));
      expect(paths()).toEqual(['/first', '/second']);
    },
  },
  dedupe: {
    async run(open) {
      const { call, sent } = open({ dedupe: true });
      void call('/a');
      expect(await statusOf(call('/a'))).toBe(200);
      expect(sent).toHaveLength(1);
    },
  },
  timeouts: {
    async run(open) {
      const reply = watch(open({ attemptTimeout: 5 }).call('/a', {}, { method: 'POST' }));
      await advance(100);
      expect(reply.error).toBeInstanceOf(AttemptTimeoutError);
    },
  },
  prepare: {
    async run(open) {
      const { call, sent } = open({ prepare: () => ({ headers: { authorization: 'fresh' } }) });
      await statusOf(call('/a'));
      expect(sent[0].headers.get('authorization')).toBe('fresh');
    },
  },
  fairness: {
    async run(open) {
      const { call, paths } = open(onePerSecond);
      void call('/humble');
      range(100, () => call('/urgent', { priority: 1 }));
      await advance(60_000);
      expect(paths()).toContain('/humble');
    },
  },
  tickets: {
    async run(open) {
      const ticket = open().core.enqueue(origin);
      expect(await statusOf(ticket.result)).toBe(200);
      expect(ticket.state).toBe('done');
    },
  },
  tasks: {
    run: async (open) => expect(await statusOf(open().core.run(origin, () => ({ status: 7 })).result)).toBe(7),
  },
  events: {
    async run(open) {
      const { core, call } = open();
      const listener = vi.fn();
      core.on('finished', listener);
      await statusOf(call('/a'));
      expect(listener).toHaveBeenCalledOnce();
    },
  },
  status: {
    async run(open) {
      const { core, call } = open(onePerSecond);
      range(3, () => call('/a'));
      await advance(100);
      expect(core.status()).toMatchObject({ waiting: 2, blockedBy: 'limit' });
    },
  },
  usage: {
    async run(open) {
      const { core, call } = open({ limit: { requests: 4, per: 60_000 } });
      await statusOf(call('/a'));
      expect(core.usage(origin)).toBe(0.25);
    },
  },
  configure: {
    async run(open) {
      const { core, call } = open({ limit: { requests: 1, per: 3_600_000 } });
      const replies = range(2, () => call('/a'));
      await advance(100);
      core.configure({ [origin]: onePerSecond });
      expect(await statusOf(replies[1])).toBe(200);
    },
  },
  install: {
    async run(open) {
      const { core, sent } = open();
      const undo = core.install();
      const reply = fetch(origin);
      undo();
      expect(await statusOf(reply)).toBe(200);
      expect(sent).toHaveLength(1);
    },
  },
  maxQueued: {
    async run(open) {
      const { call } = open({ maxQueued: 1 });
      void call('/a');
      await expect(call('/b')).rejects.toThrow(QueueFullError);
    },
  },
  batching: {
    async run(open) {
      const batch = idsBatch({ endpoint: `${origin}/items`, threshold: 2 });
      const { call, paths } = open({ batch }, [Response.json([{ id: 1 }, { id: 2 }])]);
      expect(await statusOf(Promise.all([call('/items/1'), call('/items/2')]).then(([, second]) => second))).toBe(200);
      expect(paths()).toEqual(['/items?ids=1,2']);
    },
  },
  streams: {
    async run(open) {
      const { call, paths } = open({ concurrency: { max: 1, until: 'body' } }, [new Response(new ReadableStream())]);
      const [first, second] = [call('/first'), call('/second')];
      await advance(100);
      expect(paths()).toEqual(['/first']);
      await (await first).body.cancel();
      expect(await statusOf(second)).toBe(200);
    },
  },
  keepalive: {
    async run(open) {
      const { call, sent } = open();
      await statusOf(call('/a', {}, { method: 'POST', body: 'x'.repeat(70_000), keepalive: true }));
      expect(sent[0].keepalive).toBe(false);
    },
  },
  pendingWrites: {
    async run(open) {
      const { core, call } = open();
      await statusOf(call('/a', {}, put));
      expect(core.pending(), 'nothing is left to send').toEqual([]);
    },
  },
  tempIds: {
    async run(open) {
      const { core, call, paths } = open({}, [Response.json({ id: 7 })]);
      const id = core.tempId();
      void call('/notes', { creates: id }, { method: 'POST' });
      await statusOf(call(`/tags/${id}`, { priority: 5 }, put));
      expect(paths()).toEqual(['/notes', '/tags/7']);
    },
  },
  uploadProgress: {
    async run(open) {
      const { call, sent } = open({ stallTimeout: 1000 });
      expect(await statusOf(call('/a', {}, { ...put, body: 'photo' }))).toBe(200);
      expect(sent, "what the app's own fetch saw").toHaveLength(1);
    },
  },
};
