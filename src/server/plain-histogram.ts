import type { Metric, Registry } from 'prom-client';

interface Series {
  /** One for each bound, and a last for what is beyond them all. */
  readonly counts: number[];
  sum: number;
}

/** A histogram with one label, for what is observed on every statement. prom-client's takes a twentieth of a point read's time. */
export class PlainHistogram {
  readonly name: string;
  readonly #help: string;
  readonly #label: string;
  readonly #bounds: readonly number[];
  readonly #series = new Map<string, Series>();

  constructor(registry: Registry, name: string, help: string, label: string, bounds: readonly number[]) {
    this.name = `segmint_${name}`;
    this.#help = help;
    this.#label = label;
    this.#bounds = [...bounds, Infinity];
    registry.registerMetric(this as unknown as Metric);
  }

  observe(labelValue: string, value: number): void {
    let series = this.#series.get(labelValue);
    if (!series) this.#series.set(labelValue, (series = { counts: this.#bounds.map(() => 0), sum: 0 }));
    const at = this.#bounds.findIndex((bound) => value <= bound);
    series.counts[at] = (series.counts[at] ?? 0) + 1;
    series.sum += value;
  }

  /** What the registry calls at a scrape. */
  get(): object {
    const values = [...this.#series].flatMap(([labelValue, { counts, sum }]) => {
      const line = (suffix: string, value: number, le?: number | string): object => ({
        metricName: `${this.name}_${suffix}`,
        labels: { ...(le !== undefined && { le }), [this.#label]: labelValue },
        value,
      });
      let total = 0;
      const buckets = this.#bounds.map((bound, at) =>
        line('bucket', (total += counts[at] ?? 0), bound < Infinity ? bound : '+Inf'),
      );
      return [...buckets, line('sum', sum), line('count', total)];
    });
    return { name: this.name, help: this.#help, type: 'histogram', aggregator: 'sum', values };
  }
}
