import { aFunction, anObject, check, checkOptions, type Checks } from '../utils/check.js';
import { guarded } from '../utils/guarded.js';
import { createBacklog } from './backlog.js';
import { createClock } from './clock.js';
import { createDispatcher } from './dispatcher.js';
import type { Core, CoreMembers, Feature, Parts } from './feature.js';
import { createIntake } from './intake.js';
import { costOf } from './job.js';
import { createJudge } from './judge.js';
import { createLanes } from './lanes.js';
import { createLifecycle } from './lifecycle.js';
import { createLine } from './line.js';
import { enforceMaxWait } from './max-wait.js';
import { createNetwork, rememberGlobal } from './network.js';
import { createPolicy } from './policy.js';
import type { Port } from './port.js';
import { checkCost } from './request-options.js';
import { createRouter } from './router.js';
import { createSchema, type Explain } from './schema.js';
import { attach, createHooks } from './seams.js';
import { createSender } from './sender.js';
import { followSignals } from './signals.js';

interface EngineOptions {
  rules?: object;
  fetch?: typeof fetch;
}

/** Wires the core's parts together, and sets up the features in the order given. `where` names the caller in errors. */
export function createEngine(
  options: EngineOptions,
  features: Feature[],
  where: string,
  explain: Explain,
): CoreMembers {
  const checksOf = (kind: keyof NonNullable<Feature['checks']>): Checks =>
    Object.assign({}, ...features.map(({ checks }) => checks?.[kind]));
  checkOptions(options, { rules: anObject, fetch: aFunction, ...checksOf('options') }, where, undefined, explain);
  const schema = createSchema(checksOf, features.find(({ capacityOf }) => capacityOf)?.capacityOf, explain);

  const hooks = createHooks();
  const ports = new Map<symbol, unknown>();
  const peer = <Value>(port: Port<Value>): Value | undefined => ports.get(port) as Value | undefined;
  const report: Core['report'] = (error, job) =>
    hooks.onError.length
      ? hooks.onError.forEach((hook) => guarded(hook, console.error)(error, job))
      : console.error(error);
  const clock = createClock();
  const router = createRouter(options.rules ?? { '*': {} }, schema, hooks);
  const network = createNetwork(hooks, options.fetch);
  const lanes = createLanes(hooks);
  const line = createLine(clock, () => dispatcher.schedule());
  const jobs = createLifecycle(hooks, clock, lanes, line, report);
  const backlog = createBacklog(clock);
  const dispatcher = createDispatcher(hooks, clock, lanes, line, jobs, (call) => sender.start(call), report);
  const judge = createJudge(hooks, createPolicy(clock, jobs, backlog, peer), report);
  const sender = createSender(hooks, clock, jobs, network, dispatcher.complete, judge);
  const intake = createIntake(hooks, clock, schema, router, jobs, network);
  const core: Core = {
    options,
    clock,
    intake,
    router,
    jobs,
    backlog,
    lanes,
    line,
    dispatcher,
    sender,
    network,
    report,
    changed: () => hooks.onChange.forEach((hook) => hook()),
    rulesChanged: () => hooks.onRules.forEach((hook) => hook()),
    provide: (port, value) => void ports.set(port, value),
    peer,
  };
  const members: CoreMembers = {
    fetch: intake.fetch,
    retryNow: () => hooks.onRetryNow.forEach((hook) => hook()),
    async close() {
      const drained = jobs.close();
      await Promise.all([drained, ...hooks.onClose.map((hook) => hook(drained))]);
      clock.cancelAll();
    },
  };

  function add(name: string, parts: Parts): void {
    check(parts, anObject, name, 'what setUp returns');
    const { members: added, ...seams } = parts;
    attach(hooks, seams, name, report);
    Object.assign(members, added);
  }

  hooks.onMove.push(backlog.onMove, sender.keepContext);
  rememberGlobal(intake.fetch);
  add(where, {
    // The rules may have changed since the job was called.
    gate: (job) => checkCost(job.route, costOf(job), job.priority),
    onRetryNow: dispatcher.retryNow,
    ...followSignals(jobs),
    ...enforceMaxWait(clock, jobs),
  });
  for (const feature of features) add(feature.name, feature.setUp(core));
  return members;
}
