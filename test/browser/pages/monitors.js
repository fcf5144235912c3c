// Real monitoring packages. Each wraps the global fetch, and reports only to the page's own origin.
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { FetchInstrumentation } from '@opentelemetry/instrumentation-fetch';
import { SimpleSpanProcessor, WebTracerProvider } from '@opentelemetry/sdk-trace-web';
import * as Sentry from '@sentry/browser';
import { FetchInstrumentation as OlderFetchInstrumentation } from 'otel-fetch-0.213';
import { posthog } from 'posthog-js/dist/module.no-external';
import 'posthog-js/dist/tracing-headers';

const openTelemetry = (Instrumentation) => (api) => {
  const exporter = new OTLPTraceExporter({ url: `${location.origin}/reports/traces` });
  new WebTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  new Instrumentation({ propagateTraceHeaderCorsUrls: new RegExp(api), ignoreUrls: [/reports/] }).enable();
};

export const monitors = {
  'OpenTelemetry 0.213': openTelemetry(OlderFetchInstrumentation),
  OpenTelemetry: openTelemetry(FetchInstrumentation),
  Sentry(api) {
    Sentry.init({
      dsn: `http://key@${location.host}/reports/1`,
      integrations: [Sentry.browserTracingIntegration()],
      tracesSampleRate: 1,
      tracePropagationTargets: [api],
    });
    Sentry.captureMessage('loaded');
  },
  PostHog(api) {
    posthog.init('key', {
      api_host: `${location.origin}/reports`,
      tracing_headers: [new URL(api).hostname],
      advanced_disable_flags: true,
      disable_external_dependency_loading: true,
      disable_session_recording: true,
      disable_surveys: true,
      autocapture: false,
      request_batching: false,
      // It would take a driven browser for a bot.
      opt_out_useragent_filter: true,
    });
    posthog.capture('loaded');
  },
};
