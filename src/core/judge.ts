import { fold, isPromise } from '../utils/fold.js';
import { classify, type Findings } from './classify.js';
import type { Call, Job, Result, Verdict } from './model.js';
import type { Policy } from './policy.js';
import type { Hooks } from './seams.js';

/** Says what a result means for a job. It never fails. */
export type Judge = (job: Job, result: Result, call: Call) => Verdict | PromiseLike<Verdict>;

const NO_FINDINGS: Findings = {};

/** Has the features inspect a reply, names it, and looks up what follows. An app's feature may then overrule that. */
export function createJudge(hooks: Hooks, policy: Policy, report: (error: unknown, job: Job) => void): Judge {
  /** A feature that throws is reported and skipped, since failing the request would hide a reply that it has had. */
  function consult<Hook, Value>(
    job: Job,
    features: Hook[],
    first: Value | PromiseLike<Value>,
    ask: (hook: Hook, value: Value) => Value | undefined | PromiseLike<Value | undefined>,
  ): Value | PromiseLike<Value> {
    return fold(features, first, (hook, value: Value) => {
      const abstain = (error: unknown): Value => {
        report(error, job);
        return value;
      };
      try {
        const next = ask(hook, value);
        return isPromise(next) ? next.then((said) => said ?? value, abstain) : (next ?? value);
      } catch (error) {
        return abstain(error);
      }
    });
  }

  return (job, result, call) => {
    if (job.outcome) return { kind: 'final', result };
    const decide = (found: Findings): Verdict | Promise<Verdict> =>
      policy[classify(job, result, found)](job, result, call, found);
    const found =
      result.kind === 'reply'
        ? consult(job, hooks.inspect, NO_FINDINGS, (hook, known) => hook(job, result, known))
        : NO_FINDINGS;
    const verdict = isPromise(found) ? found.then(decide) : decide(found);
    return consult(job, hooks.judge, verdict, (hook, soFar: Verdict) => hook(job, soFar, call));
  };
}
