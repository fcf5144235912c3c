import type { Core, Feature } from '../../core/feature.js';
import { errorFor } from '../../core/job.js';
import type { Job, Verdict } from '../../core/model.js';
import { gaveUp, hasFailed, responseOf } from '../../core/results.js';
import { SluiceError } from '../../errors.js';
import { askAbout } from '../../features/call-hook.js';
import { jsonAt } from '../../utils/json-source.js';
import { orUndefined } from '../../utils/or-undefined.js';
import type { RealId } from './mentions.js';
import { createsOf } from './stored-links.js';

export interface TempIdSettings {
  /** Finds the real id in a copy of a create's reply. Default: the JSON `id`, or else the end of `Location`. */
  idOf?: ((response: Response) => RealId | undefined | Promise<RealId | undefined>) | false;
}

/** For each create that has succeeded, the id in its reply. */
export const foundIds = new WeakMap<Job, RealId>();

/** A dot or two would turn a URL into another's. */
const isRealId = (value: unknown): value is RealId =>
  typeof value === 'bigint' || Number.isSafeInteger(value) || (typeof value === 'string' && !/^\.{0,2}$/.test(value));

function idInJson(json: string): unknown {
  const { id } = Object(JSON.parse(json));
  return typeof id === 'number' && !Number.isSafeInteger(id) ? BigInt(jsonAt(json, 'id')!) : id;
}

function idInLocation({ status, headers }: Response): string | undefined {
  // There it names a page on which to watch the work.
  if (status === 202) return undefined;
  const segment = /([^/]+)\/?$/.exec(headers.get('location')?.split(/[?#]/)[0] ?? '')?.[1];
  return segment && decodeURIComponent(segment);
}

/** The JSON `id`, or else the end of `Location`. */
async function usualIdOf(response: Response): Promise<RealId | undefined> {
  const text = await response.text();
  const id = orUndefined(() => idInJson(text));
  return isRealId(id) ? id : idInLocation(response);
}

async function judgeCreate(
  core: Core,
  job: Job<TempIdSettings>,
  verdict: Verdict,
  response: Response,
): Promise<Verdict> {
  const id = await askAbout(core, job, 'idOf', job.route.settings.idOf || usualIdOf, response);
  if (isRealId(id)) {
    foundIds.set(job, id);
    return verdict;
  }
  const advice = "the server took it, but its reply has no id; let the rule's idOf find a string or a whole number";
  core.report(errorFor(job, SluiceError, advice), job);
  return gaveUp(verdict.result, 'unknown-outcome');
}

/** Reads the real id from a create's reply. */
export const replies: Feature = {
  name: 'tempIds/replies',
  setUp: (core) => ({
    judge(job, verdict) {
      const response = verdict.kind === 'final' && createsOf(job) ? responseOf(verdict.result) : undefined;
      return response && !hasFailed(verdict.result) ? judgeCreate(core, job, verdict, response) : verdict;
    },
  }),
};
