export const isPromise = <Value>(value: Value | PromiseLike<Value>): value is PromiseLike<Value> =>
  // Where an app has replaced `Promise`, what an async function returns is no instance of it.
  typeof (value as Partial<PromiseLike<Value>> | undefined)?.then === 'function';

/** Passes a value through steps that may be async. The result is a promise only if one of them gave one. */
export function fold<Step, Value>(
  steps: readonly Step[],
  value: Value | PromiseLike<Value>,
  apply: (step: Step, value: Value) => Value | PromiseLike<Value>,
): Value | PromiseLike<Value> {
  let result = value;
  for (const step of steps) result = isPromise(result) ? result.then((now) => apply(step, now)) : apply(step, result);
  return result;
}
