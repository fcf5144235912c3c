// Headers that tracers and analytics scripts add to each request. They describe the call, and never change the answer.

const TRACING =
  /^(traceparent|tracestate|baggage|sentry-trace|b3|newrelic|uber-trace-id|request-context|elastic-apm-traceparent|x-(trace-id|amzn-trace-id|cloud-trace-context|(b3|datadog|instana|posthog)-.+))$/;
const REQUEST_ID = /^(x-|(x-ms-)?client-)?(request|correlation)-id$/;

/** Whether a header belongs to the moment of the call, and so is not worth storing. `name` is in lower case. */
export const isTracing = (name: string): boolean => TRACING.test(name);

/**
 * Whether requests that differ only in this header may share a call. A request id is among them, but it is stored,
 * since some servers recognise a repeated write by it.
 */
export const isLabel = (name: string): boolean => isTracing(name) || REQUEST_ID.test(name);
