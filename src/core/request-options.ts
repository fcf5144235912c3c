import { headOf, type Captured } from '../http/capture.js';
import { refuse } from '../utils/check.js';
import { roomOf, unitsOf } from './limit.js';
import type { Route } from './model.js';
import type { CoreRequestOptions } from './options.js';
import type { Schema } from './schema.js';

const STANDARD_PRIORITY = 10;

/** A request's own options over its rules' defaults. */
export function optionsFor(request: Captured, route: Route, given: unknown, schema: Schema): CoreRequestOptions {
  const standard = request.init?.priority ?? 'auto';
  const options: Record<string, unknown> = {};
  if (given != null) {
    schema.checkRequestOptions(given, 'throttle');
    for (const name in given) options[name] = given[name as keyof typeof given];
  }
  if (standard !== 'auto') options.priority ??= standard === 'high' ? STANDARD_PRIORITY : -STANDARD_PRIORITY;
  for (const [name, value] of route.defaults) {
    if (options[name] !== undefined) continue;
    options[name] = typeof value === 'function' ? value(headOf(request)) : value;
    if (typeof value === 'function') schema.checkRequestOptions({ [name]: options[name] }, 'a rule’s function');
  }
  return options;
}

/** Throws if a request could never fit one of the route's limits. */
export function checkCost({ plans }: Route, cost: number, priority: number): void {
  for (const { limits, name } of plans) {
    for (const limit of limits) {
      const room = roomOf(limit, priority);
      const units = unitsOf(limit, { requests: 1, cost });
      if (units > room) refuse(`rule "${name}"`, 'cost', `at most ${room}`, cost);
    }
  }
}
