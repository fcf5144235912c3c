import type { Clock, Timer } from '../../core/clock.js';
import { StorageError } from '../../errors.js';
import { orUndefined } from '../../utils/or-undefined.js';
import { unwatched } from '../../utils/unwatched.js';
import { connect, type Connection } from './connection.js';
import { createSteps, type Open, type Steps } from './steps.js';

/**
 * Steps that are asked for together, or by a running step, share one transaction. If that fails, each runs again alone
 * before it rejects, so a step must be safe to run twice. It may await nothing but its draft's own reads.
 */
export type Transact<Draft> = <Result>(
  step: (draft: Draft) => Result | Promise<Result>,
  isDurable?: boolean,
) => Promise<Result>;

/** One tab's use of the database that all tabs share. */
export interface Database extends Pick<Connection, 'write'>, Pick<Steps, 'lingerWhile' | 'isSuspended'> {
  readonly name: string;
  /** Aborts once the database has been closed. */
  readonly closed: AbortSignal;
  /** Adds a part of the data. It is opened by each transaction with a step for it, and after another tab's change. */
  addPart<Draft>(open: Open<Draft>): Transact<Draft>;
  /** Has the other tabs catch up. */
  broadcast(): void;
  close(): Promise<void>;
}

export interface DatabaseOptions {
  clock: Clock;
  report(error: unknown): void;
  /** Whether this tab has requests that another tab's change may free. */
  isBusy(): boolean;
}

const IDLE_CATCH_UP = 100;

/** There is none on a server, where it would keep the process alive, nor in Firefox with cookies blocked. */
export const openChannel = (name: string): BroadcastChannel | undefined =>
  orUndefined(() => indexedDB && new BroadcastChannel(name));

export function openDatabase(name: string, { clock, report, isBusy }: DatabaseOptions): Database {
  const connection = connect(name, clock);
  const closing = new AbortController();
  const steps = createSteps(connection, clock, report, broadcast, closing.signal);
  const channel = openChannel(name);
  const parts: Transact<unknown>[] = [];
  let catchUpTimer: Timer | undefined;

  function broadcast(): void {
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a channel has no target origin
    if (!closing.signal.aborted) channel?.postMessage(0);
  }

  function catchUp(): void {
    catchUpTimer = undefined;
    for (const transact of parts) unwatched(transact(() => {}));
  }

  channel?.addEventListener('message', () => {
    // A tab with nothing to send need not contend for the database on every change.
    if (isBusy()) catchUp();
    else catchUpTimer ??= clock.after(IDLE_CATCH_UP, catchUp);
  });

  return {
    name,
    closed: closing.signal,
    write: connection.write,
    lingerWhile: steps.lingerWhile,
    isSuspended: steps.isSuspended,
    broadcast,
    addPart<Draft>(open: Open<Draft>) {
      const transact: Transact<Draft> = (run, isDurable = false) =>
        closing.signal.aborted
          ? Promise.reject(new StorageError('the throttler is closed'))
          : steps.add(open, run, isDurable);
      parts.push(transact);
      // Only a database that is open already can take a write just before a reload.
      unwatched(transact(() => {}));
      return transact;
    },
    async close() {
      await steps.idle();
      closing.abort();
      channel?.close();
      connection.close();
    },
  };
}
