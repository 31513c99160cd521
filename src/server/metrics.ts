import { collectDefaultMetrics, Histogram, Registry } from 'prom-client';
import type { Allocator } from '../allocator/allocator.js';
import { type ErrorCode, errorStatuses } from '../errors.js';
import { version } from '../version.js';
import { publishAllocator } from './allocator-metrics.js';
import { publish } from './publish.js';

const SAMPLE_EVERY = 256;

/** Counts one kind of request in a plain field, and times a sample: a histogram for each would cost a tenth of the rate. */
export class Meter {
  requests = 0;
  readonly #latency: Histogram.Internal<string>;

  constructor(latency: Histogram.Internal<string>) {
    this.#latency = latency;
  }

  /** For a sampled request, returns what to call when it has been answered. */
  start(requests = 1): (() => void) | undefined {
    const before = this.requests;
    this.requests += requests;
    if (before % SAMPLE_EVERY >= requests) return undefined;
    const startedMs = performance.now();
    return () => this.#latency.observe((performance.now() - startedMs) / 1000);
  }
}

export class Metrics {
  readonly registry = new Registry();
  readonly #meters = new Map<string, Meter>();
  // Each code starts at zero, or Prometheus would miss its first rise.
  readonly #failures = new Map(Object.keys(errorStatuses).map((code) => [code, 0]));
  readonly #latency = new Histogram({
    name: 'segmint_request_duration_seconds',
    help: `Time to answer a request for IDs, for one in ${SAMPLE_EVERY}.`,
    labelNames: ['route'],
    buckets: [0.0001, 0.0005, 0.0025, 0.01, 0.05, 0.25, 1, 5],
    registers: [this.registry],
  });

  constructor(allocator: Allocator) {
    const requests = (): [string, number][] => [...this.#meters].map(([route, meter]) => [route, meter.requests]);
    collectDefaultMetrics({ register: this.registry });
    // These are gauges with a counter's suffix, and only sum up other series.
    for (const kind of ['handles', 'requests', 'resources'])
      this.registry.removeSingleMetric(`nodejs_active_${kind}_total`);
    publish(this.registry, 'build_info', "Segmint's version.", () => [[version, 1]], 'version');
    publish(this.registry, 'store_info', "The store's identity.", () => [[allocator.store.id, 1]], 'store');
    publishAllocator(this.registry, allocator);
    publish(this.registry, 'requests_total', 'Requests for IDs.', requests, 'route');
    publish(this.registry, 'request_failures_total', 'Requests of any kind that failed.', () => this.#failures, 'code');
  }

  meter(route: string): Meter {
    const meter = this.#meters.get(route) ?? new Meter(this.#latency.labels(route));
    this.#meters.set(route, meter);
    return meter;
  }

  countFailure(code: ErrorCode): void {
    this.#failures.set(code, (this.#failures.get(code) ?? 0) + 1);
  }
}
