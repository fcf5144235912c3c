import { guarded } from './guarded.js';

/** A listener's fault is the app's to see, and must not reach any request. */
export function tell<Value>(listeners: Iterable<(value: Value) => void>, value: Value): void {
  for (const listener of Array.from(listeners)) guarded(listener, console.error)(value);
}
