// Figures for judging a heuristic: run the same seeds with and without it, and compare the rows.
import { troubles } from './troubles.js';

const BYSTANDERS = 'beside a trouble';

const timeOf = ({ calledAt, endedAt }) => endedAt - calledAt;
const hasFailed = ({ status }) => !(status < 300);
const percent = (part, whole) => (100 * part) / whole;

/** Sums up one mode's visits, with a row for each kind of trouble and one for the collections that it did not touch. */
export function createFigures() {
  const empty = { calls: 0, time: 0, plainTime: 0, failed: 0, plainFailed: 0, attempts: 0, refused: 0 };
  const sums = new Map([...Object.keys(troubles), BYSTANDERS].map((name) => [name, { ...empty }]));
  return {
    add({ trouble, outcomes }, plain) {
      for (const outcome of outcomes) {
        const { call, attempts, endedAt, isTabClosed, error } = outcome;
        const isAppsDoing = call.abortAfter || call.isInvalid || call.isCareless || error === 'ReplacedError';
        if (isAppsDoing || isTabClosed || endedAt === undefined) continue;
        const byFetch = plain.outcomes.find((other) => other.call === call);
        const sum = sums.get(trouble.affects(call.collection) ? trouble.name : BYSTANDERS);
        sum.calls++;
        sum.time += timeOf(outcome);
        sum.plainTime += timeOf(byFetch);
        sum.failed += hasFailed(outcome);
        sum.plainFailed += hasFailed(byFetch);
        sum.attempts += attempts.length;
        sum.refused += attempts.filter(({ isRefusal }) => isRefusal).length;
      }
    },
    rows: () =>
      [...sums]
        .filter(([, { calls }]) => calls > 0)
        .map(([server, sum]) => ({
          server,
          calls: sum.calls,
          'mean ms': sum.time / sum.calls,
          'x fetch': sum.time / sum.plainTime,
          'sends per call': sum.attempts / sum.calls,
          '% refused': percent(sum.refused, sum.attempts),
          '% failed': percent(sum.failed, sum.calls),
          '% failed by fetch': percent(sum.plainFailed, sum.calls),
        })),
  };
}
