import { auth } from '../../features/auth.js';
import { refusals } from '../../features/limits/refusals.js';
import { ordering } from '../../features/ordering/ordering.js';
import { retries } from '../../features/retries/retries.js';
import { users } from '../../features/users.js';
import { OUTBOX_SETTINGS, type ThrottlerStorage } from '../../features/without-storage.js';
import { aBoolean, anAmount, aString, checkOptions, orUnset } from '../../utils/check.js';
import { startStoring } from './storing.js';

/** Stores requests until they have an outcome, and delivers them through reloads, outages and expired sessions. */
export function outbox(options: { name: string }): ThrottlerStorage {
  checkOptions(options, { name: aString }, 'outbox', ['name']);
  return {
    name: 'outbox',
    includes: [users, refusals, retries, auth, ordering],
    checks: { settings: OUTBOX_SETTINGS, requestOptions: { persist: aBoolean, acceptAfter: orUnset(anAmount) } },
    setUp: (core) => startStoring(core, options.name),
  };
}
