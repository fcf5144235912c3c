import { openDB, unwrap, type IDBPDatabase, type IDBPTransaction } from 'idb';
import type { Clock, Timer } from '../../core/clock.js';
import { StorageError } from '../../errors.js';
import { orUndefined } from '../../utils/or-undefined.js';
import { randomId } from '../../utils/random-id.js';
import { unwatched } from '../../utils/unwatched.js';
import { DATABASE_ID, FORMAT_VERSION, type Schema } from './format.js';

export type Transaction = IDBPTransaction<Schema, ['log', 'packs'], 'readwrite'>;

export interface Connection {
  /** Runs `work` in a transaction and commits it. A rejection means that it did not and cannot commit. */
  write<Result>(isDurable: boolean, work: (tx: Transaction) => Result | Promise<Result>): Promise<Result>;
  /**
   * Aborts the transaction and rejects if it does not get its turn soon, as while another tab sits in `alert()` during
   * its own. Firefox fails the requests of an aborted transaction only once that turn has come.
   */
  limitWait(tx: Transaction): Promise<never>;
  close(): void;
}

const LONGEST_WAIT_IN_SECONDS = 5;
const NO_ANSWER = 'the database does not answer';

/** Returns whether it is sure not to commit. If it is committing or over, its `done` will tell which. */
export function abort(tx: Transaction | undefined): boolean {
  try {
    tx?.abort();
    return true;
  } catch {
    return false;
  }
}

function explain(cause: Error): StorageError {
  const isNewer = cause.name === 'VersionError';
  const message = isNewer
    ? 'the database belongs to a newer release, and is left as it is'
    : `storage failed: ${cause}`;
  return new StorageError(message, undefined, cause);
}

export function connect(name: string, clock: Clock): Connection {
  let opening: Promise<IDBPDatabase<Schema>> | undefined;
  /** Rejects if `opening` takes too long, and is replaced once that has ended. */
  let opened: Promise<IDBPDatabase<Schema>> | undefined;
  /** Until the disk answers again, transactions with a limit fail at once, so that each does not sit one out. */
  let isStalled = false;

  /** Counts a second at a time, so that a page which has stalled does not blame the database. Returns what stops it. */
  function afterLongestWait(giveUp: () => void): () => void {
    let left = LONGEST_WAIT_IN_SECONDS;
    let timer: Timer | undefined;
    const count = (): void => void (left-- ? (timer = clock.after(1000, count)) : giveUp());
    count();
    return () => clock.cancel(timer);
  }

  function close(): void {
    if (opening) unwatched(opening.then((db) => db.close()));
    opening = opened = undefined;
  }

  function open(): Promise<IDBPDatabase<Schema>> {
    const request = openDB<Schema>(name, FORMAT_VERSION, {
      upgrade(fresh) {
        fresh.createObjectStore('log', { keyPath: 'serial', autoIncrement: true });
        unwatched(fresh.createObjectStore('packs').add([randomId()], DATABASE_ID));
      },
      blocking: close,
    });
    opening = request;
    return new Promise((resolve, reject) => {
      const stop = afterLongestWait(() => reject(new Error(NO_ANSWER)));
      request.finally(stop).then(
        (db) => {
          opened = opening;
          resolve(db);
        },
        (error: unknown) => {
          close();
          reject(error);
        },
      );
    });
  }

  async function begin(isDurable: boolean, isSecondTry?: boolean): Promise<Transaction> {
    const db = await (opened ??= open());
    try {
      return db.transaction(['log', 'packs'], 'readwrite', { durability: isDurable ? 'strict' : 'relaxed' });
    } catch (error) {
      // The browser can close a connection at any time.
      close();
      if (isSecondTry) throw error;
      return begin(isDurable, true);
    }
  }

  async function write<Result>(
    isDurable: boolean,
    work: (tx: Transaction) => Result | Promise<Result>,
  ): Promise<Result> {
    let tx: Transaction | undefined;
    try {
      tx = await begin(isDurable);
      unwatched(tx.done);
      const result = await work(tx);
      // Without this, a write made just before a reload is lost. It throws if the transaction has ended by itself.
      orUndefined(() => tx!.commit());
      await tx.done;
      return result;
    } catch (error) {
      abort(tx);
      throw explain(tx?.error ?? (error as Error));
    }
  }

  function limitWait(tx: Transaction): Promise<never> {
    if (isStalled) throw new Error(NO_ANSWER);
    return new Promise((_resolve, reject) => {
      const stop = afterLongestWait(() => {
        if (!abort(tx)) return;
        isStalled = true;
        reject(new Error(NO_ANSWER));
        const answer = write(false, (next) => next.objectStore('packs').get(DATABASE_ID));
        void unwatched(answer).then(() => (isStalled = false));
      });
      unwrap(tx).addEventListener('success', stop, { capture: true, once: true });
      tx.done.then(stop, stop);
    });
  }

  return { write, limitWait, close };
}
