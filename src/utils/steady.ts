/**
 * Returns a function that remembers a value for each key. `update` is given the last one, and returns that or a new one.
 * An app asks with ever new keys, so a value is kept only for as long as the app holds it.
 */
export function createSteadier<Value extends object>(): (key: string, update: (last?: Value) => Value) => Value {
  const kept = new Map<string, WeakRef<Value>>();
  const dropped = new FinalizationRegistry<string>((key) => kept.get(key)?.deref() ?? kept.delete(key));

  return (key, update) => {
    const last = kept.get(key)?.deref();
    const value = update(last);
    if (value !== last) {
      kept.set(key, new WeakRef(value));
      dropped.register(value, key);
    }
    return value;
  };
}
