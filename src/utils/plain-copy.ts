import { tagOf } from './check.js';
import { orUndefined } from './or-undefined.js';

function withoutProxies(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutProxies);
  if (value instanceof Set) return new Set([...value].map(withoutProxies));
  if (value instanceof Map) return new Map([...value].map(withoutProxies) as [unknown, unknown][]);
  if (tagOf(value) !== '[object Object]') return value;
  return Object.fromEntries(Object.entries(value as object).map(([name, member]) => [name, withoutProxies(member)]));
}

/** `structuredClone`, but also for the proxies in which Vue and Svelte keep their state, unless that contains itself. */
export const plainCopy = <Value>(value: Value): Value =>
  orUndefined(() => structuredClone(value)) ?? structuredClone(withoutProxies(value) as Value);
