import { causeOf, type Ticket, type WaitCause } from '../index.js';
import type { Field } from './fields.js';
import { formatCount, formatDuration, shortenUrl } from './format.js';
import type { Mask } from './mask.js';
import { PHASES, waitOf, type Phase } from './phases.js';

/** The waits that end in the order of the queue. In any other, requests that are behind it can go first. */
const IN_TURN = new Set<Phase>(['limit', 'concurrency', 'server', 'queued', 'paused']);
/** The waits that no amount of time is sure to end. */
const OPEN_ENDED = new Set<Phase>(['paused', 'offline', 'auth']);

/** What each of the server's meters goes by. */
const EVIDENCE: Record<string, string | undefined> = {
  pause: 'paused, because the server has turned requests away there',
  quotas: "held back, because the server's quota headers say that little or none is left",
  rate: 'slowed to the pace that was learned from earlier refusals',
};

function describeScope(scope: string): string {
  if (!scope) return 'All requests to its API are';
  const [method, path = ''] = scope.split(' ');
  return `${method} requests ${path.endsWith('/') ? 'under' : 'to'} ${path} are`;
}

export function explainCause(cause: WaitCause, phase: Phase): string {
  switch (cause.kind) {
    case 'limit': {
      const { requests, cost, per } = cause.limit;
      return `The limit of ${requests ?? `cost ${cost}`} in ${formatDuration(per)} on ${shortenUrl(cause.rule)} is used up.`;
    }
    case 'concurrency': {
      // A stream is easily forgotten, since its caller has had the reply.
      const streams = cause.streams ? `, with open streams holding ${cause.streams}` : '';
      return `The concurrency of ${cause.max} on ${shortenUrl(cause.rule)} is used up${streams}.`;
    }
    case 'server':
      return `${describeScope(cause.scope)} ${EVIDENCE[cause.meter] ?? `held back by the meter "${cause.meter}"`}.`;
    case 'write': {
      const [path] = shortenUrl(cause.request.url).split('?');
      return `It must follow ${cause.request.method} ${path} and cannot overtake it, so Promote lifts both.`;
    }
    case 'breaker': {
      const trouble = phase === 'auth' ? 'a sign-out' : navigator.onLine ? 'an outage' : 'the browser going offline';
      const trial = cause.probe ? `Once ${shortenUrl(cause.probe)} gives a 2xx, one write` : 'One write at a time';
      const remedy = phase === 'auth' ? 'Sign in and press Retry now.' : `${trial} tries, and a real reply closes it.`;
      return `The breaker of ${shortenUrl(cause.collection)} is open, after ${trouble}. ${remedy}`;
    }
    case 'reconcile':
      return "It may have run, so its rule's reconcile is asked, ten seconds after that attempt, whether it arrived.";
    case 'temp-id':
      return `It needs the real id for ${cause.id}, whose create has not succeeded yet.`;
  }
}

/** "Why is this waiting?", in a sentence or two. */
function explainWait(ticket: Ticket<unknown>, phase: Phase): string {
  const { isShared, isStored } = ticket;
  const cause = causeOf(ticket);
  const { meaning, label } = PHASES[phase];
  if (isShared && phase !== 'shared') return `It shares the call of an identical read, which waits (${label}).`;
  if (cause) return `${phase === 'paused' ? `${meaning}. ` : ''}${explainCause(cause, phase)}`;
  if (phase === 'backoff') return `${meaning}, which no priority shortens.`;
  return phase === 'sequence' && isStored ? 'Another tab has taken it over.' : `${meaning}.`;
}

function describeEta(eta: number, phase: Phase): string {
  if (!Number.isFinite(eta)) return OPEN_ENDED.has(phase) ? 'Not until something changes' : 'Not known yet';
  return eta < 1 ? 'At any moment' : `In about ${formatDuration(eta)}`;
}

export function describeWait(ticket: Ticket<unknown>, mask: Mask): Field[] {
  const phase = waitOf(ticket);
  return [
    ['Why it waits', mask.text(explainWait(ticket, phase))],
    ['Ahead of it', IN_TURN.has(phase) && formatCount(ticket.position() ?? 0)],
    ['Goes', phase !== 'shared' && describeEta(ticket.eta(), phase)],
  ];
}
