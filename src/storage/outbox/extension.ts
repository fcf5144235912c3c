import type { Job, Outcome } from '../../core/model.js';
import type { Draft } from '../log/draft.js';
import type { Body } from '../log/format.js';
import type { Entry } from './entry.js';

/** How a feature takes part in the outbox's transactions. Each of these may be called twice for one change. */
export interface Extension {
  /** Only a tab with this extension adopts the entries that have its name as their `needsFeature`. */
  name?: string;
  /** Fields to add to an entry whenever it is given a body, or is first stored with none. */
  annotate?(entry: Entry, body: Body | undefined): Partial<Entry> | undefined;
  /** Runs in the transaction that records the outcome of a job of this tab, before its entry is changed. */
  onOutcome?(draft: Draft, job: Job, outcome: Outcome, id: string): void;
  /** More of the links that `links.ts` describes. Call `entries.regroup` when these or `urlOf` change their answer. */
  linksOf?(entry: Entry): string[];
  linksBrokenBy?(entry: Entry): string[];
  /** The URL that a request is really sent to. */
  urlOf?(request: Pick<Entry, 'url' | 'user'>): string;
}
