import { LRUCache } from 'lru-cache';
import type { Flavor } from '../../mysql/flavor.js';
import { estimatedRows, estimateSql } from '../../mysql/row-estimate.js';
import { zip } from '../../zip.js';
import type { Command } from '../plan/command.js';
import { sampleRows, type SizeProbe, type TableSize } from '../plan/select/read-plan.js';
import { thresholds } from '../plan/select/thresholds.js';

/** EXPLAIN leaves a note with the shards' names. */
const asked = { format: 'text', dropsWarnings: true } as const;

/** Asks a source something outside any transaction or snapshot. */
export interface Estimator {
  readonly sources: { get(name: string): { readonly flavor: Flavor } };
  estimate<Rows>(command: Command, options: typeof asked): Promise<readonly [Rows, unknown]>;
}

/** How long an estimate is used. */
export const sizesLastMs = 2000;

type Rows = string[][];

/**
 * Asks the sources' optimizers. Their counts follow every write, which those in `information_schema` do not. What they say
 * of a condition that no index serves is a fixed guess, so beside a large table it is tried on a sample.
 */
export class TableSizes {
  readonly #recent = new LRUCache<string, Rows>({ ttl: sizesLastMs, max: 500, maxSize: 2 ** 18 });

  /** Undefined if a source gives no estimate. If it is down, or the statement has a mistake, the run will say so. */
  async of(probes: readonly SizeProbe[], server: Estimator): Promise<TableSize[] | undefined> {
    try {
      const estimates = await Promise.all(probes.map((probe) => this.#estimate(probe, server)));
      const hasLarge = estimates.some(({ read }) => read > thresholds.fewRows);
      const sizes = zip(probes, estimates).map(async ([probe, { all, read, kept }]) => {
        const sampled = hasLarge && read > all / 2 ? await this.#sampledShare(probe, server) : undefined;
        return { rows: Math.max(1, sampled === undefined ? kept : all * sampled), all };
      });
      return await Promise.all(sizes);
    } catch {
      return undefined;
    }
  }

  /** Of `all` its rows, so many must be `read` to find those that are `kept`. */
  async #estimate(probe: SizeProbe, server: Estimator): Promise<{ all: number; read: number; kept: number }> {
    const { node, filtered, shards } = probe;
    const { flavor } = server.sources.get(node.source);
    const explain = (sql: string): Promise<Rows> => this.#ask(probe, estimateSql(flavor, sql), server);
    const all = Math.max(1, estimatedRows(await explain(probe.all)).read * shards);
    if (!filtered) return { all, read: all, kept: all };
    if (all <= thresholds.fewRows) return { all, read: all, kept: all / 2 };
    const { read, kept } = estimatedRows(await explain(filtered));
    // With no index to go by, a server may take a condition to keep every row.
    return { all, read: read * shards, kept: kept * shards < all ? kept * shards : all / 2 };
  }

  async #sampledShare(probe: SizeProbe, server: Estimator): Promise<number | undefined> {
    const [counts = []] = probe.sample ? await this.#ask(probe, probe.sample, server) : [];
    const [seen = 0, passed = 0] = counts.map(Number);
    if (seen === 0) return undefined;
    if (seen < sampleRows) return Math.max(passed, 0.5) / seen;
    // They are the oldest rows, and a condition on time takes them all or none.
    return passed > 0 && passed < seen ? passed / seen : undefined;
  }

  async #ask({ node: { source } }: SizeProbe, sql: string, server: Estimator): Promise<Rows> {
    const name = `${source} ${sql}`;
    const known = this.#recent.get(name);
    if (known) return known;
    const [rows] = await server.estimate<Rows>({ source, nodes: [], sql }, asked);
    this.#recent.set(name, rows, { size: name.length });
    return rows;
  }
}
