import type { FailureReason } from '../index.js';

/** Why a stored request was given up on, and the harm that a retry can do. */
export const REASONS: Record<FailureReason, { meaning: string; risk?: string }> = {
  rejected: { meaning: 'The server rejected it' },
  aborted: { meaning: 'Its caller aborted it', risk: 'Its caller may have meant to stop it.' },
  'out-of-attempts': { meaning: 'Every attempt failed' },
  'unknown-outcome': { meaning: 'It may have run, and is not safe to repeat' },
  expired: { meaning: 'It waited too long' },
  'dependency-failed': { meaning: 'A write that it depends on failed' },
  superseded: { meaning: 'A later write to its URL has succeeded', risk: 'It would undo a later write.' },
  unreadable: { meaning: 'What was stored of it is missing or damaged' },
};
