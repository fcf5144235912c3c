import type { RequestSummary } from '../http/capture.js';
import type { Checks } from '../utils/check.js';
import type { Backlog } from './backlog.js';
import type { Clock } from './clock.js';
import type { Dispatcher } from './dispatcher.js';
import type { Intake } from './intake.js';
import type { Lanes } from './lanes.js';
import type { Lifecycle } from './lifecycle.js';
import type { Limit } from './limit.js';
import type { Line } from './line.js';
import type { Job } from './model.js';
import type { CoreRequestOptions, CoreSettings } from './options.js';
import type { Port } from './port.js';
import type { Router } from './router.js';
import type { Network, Seams } from './seams.js';
import type { Sender } from './sender.js';

/** What a feature may use. It changes jobs through these parts, and never by assigning to them. */
export interface Core<Options = object> {
  /** The options that the throttler was made with. */
  readonly options: Options;
  readonly clock: Clock;
  readonly intake: Intake;
  readonly router: Router;
  readonly jobs: Lifecycle;
  readonly backlog: Backlog;
  readonly lanes: Lanes;
  readonly line: Line;
  readonly dispatcher: Dispatcher;
  readonly sender: Sender;
  readonly network: Network;
  /** Tells the app of a failure that no caller would hear of. */
  report(error: unknown, job?: Job): void;
  /** Says that something which the app can see has changed. */
  changed(): void;
  /** Says that every job has been moved under new rules. */
  rulesChanged(): void;
  /** Offers something to the other features. */
  provide<Value>(this: void, port: Port<Value>, value: NoInfer<Value>): void;
  /** What a feature offers there, if it is in use and has been set up. */
  peer<Value>(this: void, port: Port<Value>): Value | undefined;
}

/** The types that a feature adds. */
export interface Additions {
  /** To the throttler. */
  members?: object;
  /** To the throttler's options. */
  options?: object;
  /** To rules. */
  settings?: object;
  /** To `init.throttle`, and as defaults to rules. */
  requestOptions?: object;
}

type Added<Adds, Kind extends keyof Additions> = Adds extends Record<Kind, infer Types> ? Types : object;

/** One throttler's instance of a feature. */
export interface Parts<Members = object> extends Partial<Seams> {
  members?: Members;
}

/** A value for `use`. The second type argument is what the features that it `includes` add. */
export interface Feature<Adds extends Additions = object, Included extends Additions = Adds> {
  /** The name that it is imported by. */
  readonly name: string;
  /** Features that come with it. */
  readonly includes?: readonly Feature[];
  /** How to check the names that it adds. Any other name is refused. */
  readonly checks?: { options?: Checks; settings?: Checks; limit?: Checks; requestOptions?: Checks };
  /** The most that fits at once under a limit of its own kind. */
  capacityOf?(this: void, limit: Limit): number | undefined;
  setUp(core: Core<Added<Adds, 'options'>>): Parts<Added<Adds, 'members'>>;
  /** Only carries the types, and is never set. */
  readonly adds?: Adds | Included;
}

/** One feature at a time: read from a whole union with a type parameter in it, this grows past the compiler's limit. */
export type AddsOf<Features extends Feature> = Features extends unknown ? NonNullable<Features['adds']> : never;

type Intersection<Union> = (Union extends unknown ? (each: Union) => void : never) extends (all: infer All) => void
  ? All
  : never;

/** All that a union of features adds of one kind. */
export type AddedBy<Features extends Feature, Kind extends keyof Additions> = Intersection<
  Added<AddsOf<Features>, Kind>
>;

export type RequestOptionsOf<Features extends Feature> = CoreRequestOptions & AddedBy<Features, 'requestOptions'>;

/** `unknown` would swallow the type of a function beside it. */
type Value<Type> = unknown extends Type ? object | string | number | boolean | null : Type;

/** A default for each request option: a value, or a function of the request. `false` unsets an inherited one. */
type Defaults<Options> = {
  [Name in keyof Options]?: Value<Options[Name]> | false | ((request: RequestSummary) => Options[Name]);
};

/** A feature may widen one of the core's settings. */
export type RuleOf<Features extends Feature> = Omit<CoreSettings, keyof AddedBy<Features, 'settings'>> &
  AddedBy<Features, 'settings'> &
  Omit<Defaults<RequestOptionsOf<Features>>, keyof AddedBy<Features, 'settings'>>;

export type OptionsOf<Features extends Feature> = AddedBy<Features, 'options'> & {
  /**
   * Keyed by origin or URL prefix, optionally after a method, as in `'POST /api/messages'`. `'*'` serves the rest.
   * Default `{ '*': {} }`.
   */
  rules?: Record<string, RuleOf<Features>>;
  /** The function to wrap. Default: the platform's. */
  fetch?: typeof fetch;
};

/** The members that need no feature. Each works unbound. */
export interface CoreMembers<Options = CoreRequestOptions> {
  fetch(
    this: void,
    input: RequestInfo | URL,
    init?: Omit<RequestInit, 'throttle'> & { throttle?: Options },
  ): Promise<Response>;
  /** Tries now what waits for the server, a backoff, the network or a sign-in. */
  retryNow(this: void): void;
  /** Rejects what waits and every later call, and lets what runs finish. */
  close(this: void): Promise<void>;
}

export type MembersOf<Features extends Feature> = CoreMembers<RequestOptionsOf<Features>> &
  AddedBy<Features, 'members'>;
