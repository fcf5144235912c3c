/**
 * Returns a function that gives the last value for a key in place of an equal new one. An app asks with ever new keys,
 * so a value is kept only for as long as the app holds it.
 */
export function createSteadier<Value extends object>(): (key: string, value: Value) => Value {
  const kept = new Map<string, WeakRef<Value>>();
  const dropped = new FinalizationRegistry<string>((key) => kept.get(key)?.deref() ?? kept.delete(key));

  return (key, value) => {
    const last = kept.get(key)?.deref();
    if (last && JSON.stringify(last) === JSON.stringify(value)) return last;
    kept.set(key, new WeakRef(value));
    dropped.register(value, key);
    return value;
  };
}
