// `npm run types` compiles this file. It is never run.
import axios from 'axios';
import ky from 'ky';
import createClient from 'openapi-fetch';
import {
  createThrottler,
  QueueFullError,
  SluiceError,
  type BlockedBy,
  type FailureReason,
  type RequestHead,
  type Status,
  type Ticket,
} from 'sluice-fetch';
import { typeOf } from './exact.js';

const throttler = createThrottler();
const { enqueue, run, on, status, subscribe, install } = throttler;

globalThis.fetch = throttler.fetch;
typeOf(throttler.fetch).is<typeof fetch>();
typeOf(install()).is<() => void>();

// `throttle` is on every `RequestInit`.
void fetch('/a', { priority: 'high', throttle: { priority: 1, persist: true, sequence: false, meta: { id: 7 } } });
void new Request('/a', { throttle: { cost: 2 } });
// @ts-expect-error A misspelt option.
void fetch('/a', { throttle: { priorty: 1 } });
// @ts-expect-error The words belong to the standard option.
void fetch('/a', { throttle: { priority: 'high' } });
// @ts-expect-error Only a rule takes a function.
void fetch('/a', { throttle: { cost: () => 1 } });

// And so on the options of the clients that build on it.
void ky.create({ fetch: throttler.fetch }).get('/a', { throttle: { priority: 1 } });
void axios.get('/a', { env: { fetch: throttler.fetch }, fetchOptions: { throttle: { priority: 1 } } });
const client = createClient<{ '/a': { get: { responses: { 204: { content?: never } } } } }>({ fetch: throttler.fetch });
void client.GET('/a', { throttle: { priority: 1 } });
// @ts-expect-error A misspelt option.
void ky.get('/a', { throttle: { priorty: 1 } });

const ticket = enqueue(new URL('https://a.example'));
typeOf(ticket.result).is<Promise<Response>>();
typeOf(ticket.blockedBy).is<BlockedBy | null>();
typeOf(ticket.position()).is<number | null>();
// @ts-expect-error A request's result is a response.
ticket.resolve('done');
// @ts-expect-error It changes through `setPriority`.
ticket.priority = 1;

typeOf(run('/pool', () => 1)).is<Ticket<number>>();
typeOf(run('/pool', async ({ signal }) => signal.aborted)).is<Ticket<boolean>>();
// @ts-expect-error A task cannot be stored.
run('/pool', () => 1, { persist: true });

typeOf(status()).is<Status>();
subscribe((current) => typeOf(current).is<Status>());
on('finished', ({ response, reason, waited }) => {
  typeOf(response).is<Response | undefined>();
  typeOf(reason).is<FailureReason | undefined>();
  typeOf(waited).is<number>();
});
// @ts-expect-error There is no such event.
on('done', () => {});
// @ts-expect-error There is no reply yet.
on('queued', ({ response }) => response);

declare const error: unknown;
if (error instanceof QueueFullError) typeOf(error.request).is<RequestHead | undefined>();
if (error instanceof SluiceError) typeOf(error.cause).is<unknown>();
