import type { Throttler } from '../index.js';
import type { Filter } from './filter.js';
import type { Mask } from './mask.js';
import type { Recorder } from './recorder.js';
import type { Row } from './row.js';

export type Tab = 'requests' | 'stored' | 'failed';

/** What the parts of one panel share. A part changes it, and calls `repaint`. */
export interface Session {
  readonly throttler: Throttler;
  readonly recorder: Recorder;
  readonly mask: Mask;
  readonly replyMask: Mask;
  readonly filter: Filter;
  tab: Tab;
  selected?: Row;
  /** Why the last action failed. */
  complaint?: string;
  /** Paints in the next frame. */
  repaint(this: void): void;
  /** Runs an action of the reader's, and shows its error if it has one. */
  act(this: void, action: () => unknown): Promise<void>;
}
