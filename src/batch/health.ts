/**
 * Whether a bulk endpoint can be trusted with a call. One that fails rests, for as long as single requests do better,
 * and writes that cannot be repeated are not used to find that out twice.
 */
export interface Health {
  /** `'untried'` until a call has passed, and again after one failure. `'doubted'` after a failure while untried. */
  readonly state: 'untried' | 'working' | 'doubted';
  isResting(now: number): boolean;
  passed(): void;
  /** A call was turned away, and nothing ran. */
  rejected(url: string, response: Response, now: number): void;
  /** A call failed after it may have run. */
  failed(url: string, response: Response, now: number): void;
  /** A call had no reply at all. */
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

const FIRST_REST = 2000;
const LONGEST_REST = 3_600_000;
/** If this share of single requests fail as the call did, the fault is the whole server's. */
const AS_BAD = 0.1;

const isPage = ({ headers }: Response): boolean => /^text\/html/i.test(headers.get('content-type') ?? '');

function symptomOf(response: Response | undefined): string | undefined {
  if (!response) return 'a network error';
  if (!response.ok) return `status ${response.status}`;
  return isPage(response) ? 'an HTML page' : undefined;
}

export function createHealth(): Health {
  let state: Health['state'] = 'untried';
  let restsUntil = 0;
  let nextRest = FIRST_REST;
  let failure: Failure | undefined;
  let isReported = false;
  /** Networks fail and come back, so the endpoint is blamed only for failing before and after a single request got through. */
  let reach: 'fine' | 'failed' | 'others got through' = 'fine';

  function rest(url: string, response: Response | undefined, now: number): void {
    if (now < restsUntil) return;
    failure = { url, symptom: symptomOf(response), singles: 0, failedAlike: 0 };
    restsUntil = now + nextRest;
    nextRest = Math.min(4 * nextRest, LONGEST_REST);
  }

  function reset(next: Health['state']): void {
    state = next;
    reach = 'fine';
    restsUntil = 0;
    nextRest = FIRST_REST;
    failure = undefined;
    isReported = false;
  }

  return {
    get state() {
      return state;
    },
    isResting: (now) => now < restsUntil,
    passed: () => reset('working'),
    rejected: rest,
    failed(url, response, now) {
      state = state === 'working' ? 'untried' : 'doubted';
      if (state === 'doubted') rest(url, response, now);
    },
    unreached(url, now) {
      if (reach === 'others got through') rest(url, undefined, now);
      reach = 'failed';
    },
    compare(response) {
      if (!response) reach = 'fine';
      else if (reach === 'failed') reach = 'others got through';
      if (!failure) return undefined;
      const { url, symptom } = failure;
      if (symptom && symptom === symptomOf(response)) failure.failedAlike++;
      if (failure.failedAlike >= AS_BAD * ++failure.singles) reset('untried');
      if (!failure || !response?.ok || isReported) return undefined;
      isReported = true;
      return `${url.split('?')[0]} answers with ${symptom ?? 'no results'}, so requests go alone for now`;
    },
  };
}
