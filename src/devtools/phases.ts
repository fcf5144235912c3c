import type { BlockedBy, Ticket } from '../index.js';

/** What a request is doing. `'queued'` is a wait with no obstacle, such as for the disk or for a batch to fill. */
export type Phase = BlockedBy | 'earlier' | 'queued' | 'shared' | 'running' | 'streaming' | Ending;

export type Ending = 'done' | 'failed' | 'aborted';

/** Each colour is readable on both the light and the dark background. */
export const PHASES: Record<Phase, { label: string; meaning: string; color: string }> = {
  limit: { label: 'rate limit', meaning: 'Its rate limit is used up', color: '#e9a820' },
  concurrency: { label: 'concurrency', meaning: 'Too many requests are in flight', color: '#22b3c7' },
  server: { label: 'server', meaning: 'The server has asked for a slower pace', color: '#f0742f' },
  backoff: { label: 'backoff', meaning: 'An attempt failed, and it waits to try again', color: '#e467b0' },
  sequence: { label: 'sequence', meaning: 'An earlier write has to finish first', color: '#9673f0' },
  offline: { label: 'offline', meaning: 'Its API cannot be reached', color: '#6b7a90' },
  auth: { label: 'sign-in', meaning: 'It waits for a sign-in', color: '#a8794f' },
  paused: { label: 'paused', meaning: 'The queue is paused', color: '#9aa83a' },
  delay: { label: 'delay', meaning: 'Its delay is not over yet', color: '#c9a0dc' },
  earlier: { label: 'earlier', meaning: 'It was with an earlier page or another tab', color: '#80808055' },
  queued: {
    label: 'queued',
    meaning: 'It is about to go, or waits for the disk, a probe or a batch',
    color: '#aab2bf',
  },
  shared: { label: 'shared', meaning: 'It waits for the reply to an identical read', color: '#8fb4f7' },
  running: { label: 'in flight', meaning: 'It has been sent', color: '#3478f0' },
  streaming: { label: 'streaming', meaning: 'Its reply is still arriving, and keeps its slot', color: '#14a39a' },
  done: { label: 'done', meaning: 'It has succeeded', color: '#22a06b' },
  failed: { label: 'failed', meaning: 'It got an error or an error status', color: '#e5484d' },
  aborted: { label: 'aborted', meaning: 'It was aborted, discarded or replaced', color: '#8c8480' },
};

export const phaseNames = Object.keys(PHASES) as Phase[];

export const isOnNetwork = (phase: Phase): boolean => phase === 'running' || phase === 'streaming';

/** The phase of a ticket that is waiting. */
export const waitOf = (ticket: Ticket<unknown>): Phase => ticket.blockedBy ?? (ticket.isShared ? 'shared' : 'queued');
