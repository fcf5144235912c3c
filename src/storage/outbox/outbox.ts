import { auth } from '../../features/auth.js';
import { ordering } from '../../features/ordering/ordering.js';
import { retries } from '../../features/retries/retries.js';
import { users } from '../../features/users.js';
import type { ThrottlerStorage } from '../../features/without-storage.js';
import { aBoolean, anAmount, aString, checkOptions, orUnset } from '../../utils/check.js';
import { acceptAfter } from './accept-after.js';
import { omittedHeaders } from './omitted-headers.js';
import { stalls } from './stalls.js';
import { startStoring } from './storing.js';
import { outages } from './trouble/outages.js';
import { signIn } from './trouble/sign-in.js';

/** Stores requests until they have an outcome, and delivers them through reloads, outages and expired sessions. */
export function outbox(options: { name: string }): ThrottlerStorage {
  checkOptions(options, { name: aString }, 'outbox', ['name']);
  return {
    name: 'outbox',
    includes: [users, retries, auth, ordering, acceptAfter, omittedHeaders, outages, signIn, stalls],
    checks: { requestOptions: { persist: aBoolean, acceptAfter: orUnset(anAmount) } },
    setUp: (core) => startStoring(core, options.name),
  };
}
