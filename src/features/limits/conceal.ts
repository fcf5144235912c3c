import type { Port } from '../../core/port.js';

/** Hides a prefix before a meter keeps it. A path can hold a secret, and shared limits put meters' states on disk. */
export const CONCEAL: Port<(prefix: string) => string> = Symbol();
