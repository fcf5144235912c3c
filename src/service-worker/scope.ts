// The DOM's types, which the rest of the package needs, cannot be mixed with a worker's.

interface WakingEvent {
  /** Of a sync event. */
  tag?: string;
  /** Of a message. */
  data?: unknown;
  waitUntil(work: Promise<unknown>): void;
}

export interface WorkerScope {
  clients: { matchAll(options: { includeUncontrolled: boolean }): Promise<unknown[]> };
  addEventListener(type: 'sync' | 'message', listener: (event: WakingEvent) => void): void;
}

export const scope = globalThis as unknown as WorkerScope;
