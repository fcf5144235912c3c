import type { Clock } from '../../core/clock.js';
import type { Budget } from '../../core/model.js';
import { isObject } from '../../utils/check.js';
import { hash } from '../../utils/hash.js';

/** A budget on disk. Limits are only worth keeping whole, so one that is damaged starts afresh. */
export interface Snapshot {
  /** Its meters' states, as JSON. */
  text: string;
  /** When it was written, by the writer's own clock and by the device's. */
  at: number;
  wallAt: number;
  checksum: string;
}

/** Every larger number in a state is a time. */
const EARLIEST_TIME = 1e12;

const checksumOf = ({ text, at, wallAt }: Omit<Snapshot, 'checksum'>): string => hash(`${at} ${wallAt} ${text}`);

/** The shared states as JSON, and the latest time in them. */
export function encode({ states, plan }: Pick<Budget, 'states' | 'plan'>): [text: string, latest: number] {
  const shared = plan.meters.filter(({ isLocal }) => !isLocal).map(({ key }) => [key, states[key]]);
  let latest = 0;
  const text = JSON.stringify(Object.fromEntries(shared), (_key, value: unknown) => {
    if (typeof value === 'number') latest = Math.max(latest, value);
    return value instanceof Map ? { entries: [...value] } : value;
  });
  return [text, latest];
}

export function seal(text: string, clock: Clock): Snapshot {
  const at = clock.now();
  const content = { text, at, wallAt: at - clock.lead() };
  return { ...content, checksum: checksumOf(content) };
}

export const isWhole = (value: unknown): value is Snapshot =>
  isObject(value) && (value as Snapshot).checksum === checksumOf(value as Snapshot);

/** The states, with their times by this tab's clock. What was written in the future is taken to be from just now. */
export function decode({ text, at, wallAt }: Snapshot, clock: Clock): Budget['states'] {
  const now = clock.now();
  const shift = Math.min(clock.lead() + wallAt, now) - at;
  return JSON.parse(text, (_key, value) => {
    if (typeof value === 'number') return value > EARLIEST_TIME ? value + shift : value;
    return Array.isArray(value?.entries) ? new Map(value.entries) : value;
  });
}
