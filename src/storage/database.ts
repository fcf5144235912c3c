import { openDB, unwrap, type IDBPDatabase, type IDBPTransaction } from 'idb';
import type { Clock } from '../queue/clock.js';
import { StorageError } from '../request/errors.js';
import { randomId } from '../request/random.js';
import { DATABASE_ID, FORMAT_VERSION, type Schema } from './format.js';

export type Transaction = IDBPTransaction<Schema, ['log', 'packs'], 'readwrite'>;

export interface Database {
  /**
   * Runs `work` in a transaction and commits it. A rejection means that it did not and cannot commit.
   * `work` calls `progress` during a long job, so that it is not taken for a stalled one.
   */
  write(
    isDurable: boolean,
    work: (tx: Transaction, progress: () => void) => void | Promise<void>,
    signal?: AbortSignal,
  ): Promise<void>;
  /** Rises with each new connection. The database may have been deleted in between. */
  connections: number;
  close(): void;
}

const STALLED_AFTER = 5000;
const NO_ANSWER = 'the database does not answer';

/** For work whose failure is reported elsewhere, as a failed write is by its transaction. */
export const unwatched = (work: Promise<unknown>): void => void work.catch(() => {});

/** Keeps a read that fails from aborting its transaction. Browsers keep large values in files, which can go missing. */
export function tolerant<Value>(read: Promise<Value>): Promise<Value> {
  unwrap(read).addEventListener('error', (event) => {
    event.preventDefault();
    event.stopPropagation();
  });
  return read;
}

function explain(cause: unknown): StorageError {
  const isNewer = (cause as Error | undefined)?.name === 'VersionError';
  const message = isNewer
    ? 'the database belongs to a newer release, and is left as it is'
    : `storage failed: ${String(cause)}`;
  return new StorageError(message, undefined, cause);
}

export function createDatabase(name: string, clock: Clock): Database {
  let connection: Promise<IDBPDatabase<Schema>> | undefined;
  /** After a stall, work fails at once for a while, so that each request does not sit one out. */
  let stalledUntil = 0;

  function close(): void {
    void connection?.then(
      (db) => db.close(),
      () => {},
    );
    connection = undefined;
  }

  async function open(): Promise<IDBPDatabase<Schema>> {
    const db = await openDB<Schema>(name, FORMAT_VERSION, {
      upgrade(fresh) {
        fresh.createObjectStore('log', { keyPath: 'serial', autoIncrement: true });
        unwatched(fresh.createObjectStore('packs').add([randomId()], DATABASE_ID));
      },
      blocking: close,
      terminated: close,
    });
    database.connections++;
    stalledUntil = 0;
    return db;
  }

  async function begin(isDurable: boolean, isRetry?: boolean): Promise<Transaction> {
    try {
      const db = await (connection ??= open());
      return db.transaction(['log', 'packs'], 'readwrite', { durability: isDurable ? 'strict' : 'relaxed' });
    } catch (error) {
      // A connection can close without a word.
      close();
      if (isRetry) throw error;
      return begin(isDurable, true);
    }
  }

  const write: Database['write'] = (isDurable, work, signal) =>
    new Promise<void>((resolve, reject) => {
      if (clock.now() < stalledUntil) throw new Error(NO_ANSWER);
      let tx: Transaction | undefined;
      let isAbandoned = false;
      let timer = clock.after(STALLED_AFTER, onStall);

      function abandon(error: unknown): void {
        try {
          tx?.abort();
          isAbandoned = true;
          reject(error);
        } catch {
          // It is committing or over, and `done` will tell which.
        }
      }

      function onStall(): void {
        abandon(new Error(NO_ANSWER));
        if (isAbandoned) stalledUntil = clock.now() + STALLED_AFTER;
      }

      function progress(): void {
        clock.cancel(timer);
        timer = clock.after(STALLED_AFTER, onStall);
      }

      async function run(): Promise<void> {
        tx = await begin(isDurable);
        const done = tx.done.then(resolve, (error: unknown) => reject(tx!.error ?? error));
        try {
          if (isAbandoned) tx.abort();
          await work(tx, progress);
          // Without this, a write made just before a reload is lost.
          tx.commit();
        } catch (error) {
          abandon(error);
        }
        await done;
      }

      signal?.addEventListener('abort', abandon);
      void run()
        .catch(reject)
        .finally(() => {
          clock.cancel(timer);
          signal?.removeEventListener('abort', abandon);
        });
    }).catch((cause: unknown) => Promise.reject(explain(cause)));

  const database: Database = { write, close, connections: 0 };
  return database;
}
