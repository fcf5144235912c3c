import { withoutQuery } from '../http/address.js';
import { isHtml } from '../http/header-values.js';

/**
 * Whether a bulk endpoint can be trusted with a call. One that fails rests, for as long as single requests do better,
 * and writes that cannot be repeated are not used to find that out twice.
 */
export interface Health {
  /** Its last call passed. */
  isWorking(): boolean;
  /** Its first call failed, or three in a row did. Only calls that are safe to repeat may try it again. */
  isDoubted(): boolean;
  isResting(now: number): boolean;
  passed(): void;
  /** A call was turned away, and nothing ran. */
  rejected(url: string, response: Response, now: number): void;
  /** A call failed after it may have run. */
  failed(url: string, response: Response, now: number): void;
  /** A call had no reply at all. Networks fail and come back, so only a second one in a row counts. */
  unreached(url: string, now: number): void;
  /** A request went alone, and had this reply or none. The first success after a call's failure gives a message for the app. */
  compare(response: Response | undefined): string | undefined;
}

/** A call's failure, and how the single requests since then have fared. */
interface Failure {
  url: string;
  symptom: string | undefined;
  singles: number;
  failedAlike: number;
}

const FULL_CREDIT = 2;
const FIRST_REST = 2000;
const LONGEST_REST = 3_600_000;
/** If this share of single requests fail as the call did, the fault is the whole server's. */
const AS_BAD = 0.1;

function symptomOf(response: Response | undefined): string | undefined {
  if (!response) return 'a network error';
  if (!response.ok) return `status ${response.status}`;
  return isHtml(response) ? 'an HTML page' : undefined;
}

export function createHealth(): Health {
  /** How many more calls may fail before it is doubted. */
  let credit = 0;
  let restsUntil = 0;
  let nextRest = FIRST_REST;
  let failure: Failure | undefined;
  let isReported = false;
  let wasUnreached = false;

  function rest(url: string, response: Response | undefined, now: number): void {
    if (now < restsUntil) return;
    failure = { url, symptom: symptomOf(response), singles: 0, failedAlike: 0 };
    restsUntil = now + nextRest;
    nextRest = Math.min(4 * nextRest, LONGEST_REST);
  }

  function reset(next: number): void {
    credit = next;
    restsUntil = 0;
    nextRest = FIRST_REST;
    failure = undefined;
    isReported = wasUnreached = false;
  }

  return {
    isWorking: () => credit === FULL_CREDIT,
    isDoubted: () => credit < 0,
    isResting: (now) => now < restsUntil,
    passed: () => reset(FULL_CREDIT),
    rejected: rest,
    failed(url, response, now) {
      if (credit-- < FULL_CREDIT) rest(url, response, now);
    },
    unreached(url, now) {
      if (wasUnreached) rest(url, undefined, now);
      wasUnreached = true;
    },
    compare(response) {
      if (!failure) return undefined;
      const { url, symptom } = failure;
      if (symptom && symptom === symptomOf(response)) failure.failedAlike++;
      if (failure.failedAlike >= AS_BAD * ++failure.singles) reset(1);
      if (!failure || !response?.ok || isReported) return undefined;
      isReported = true;
      return `${withoutQuery(url)} answers with ${symptom ?? 'no results'}, so requests go alone for now`;
    },
  };
}
