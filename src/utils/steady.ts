/**
 * Returns a cache by key, so that an unchanged snapshot stays the same object, as React needs. `update` gets the last
 * value, and returns it or a new one. Keys hold URLs and have no bound, so a value is kept only while the app holds it.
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
