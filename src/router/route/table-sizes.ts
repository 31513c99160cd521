import { LRUCache } from 'lru-cache';
import type { Flavor } from '../../mysql/flavor.js';
import { estimatedRows, estimateSql } from '../../mysql/row-estimate.js';
import type { Command } from '../plan/command.js';
import type { SizeProbe, TableSize } from '../plan/select/read-plan.js';
import { thresholds } from '../plan/select/thresholds.js';

/** EXPLAIN leaves a note with the shards' names. */
const asked = { format: 'text', dropsWarnings: true } as const;

/** Asks a source something outside any transaction or snapshot. */
export interface Estimator {
  readonly sources: { get(name: string): { readonly flavor: Flavor } };
  readCommitted<Rows>(command: Command, options: typeof asked): Promise<readonly [Rows, unknown]>;
}

/** How long an estimate is used. */
export const sizesLastMs = 2000;

/** Asks the sources' optimizers. Their counts follow every write, which those in `information_schema` do not. */
export class TableSizes {
  readonly #recent = new LRUCache<string, number>({ ttl: sizesLastMs, max: 500, maxSize: 2 ** 18 });

  /** Undefined if a source gives no estimate. If it is down, or the statement has a mistake, the run will say so. */
  async of(probes: readonly SizeProbe[], server: Estimator): Promise<TableSize[] | undefined> {
    const sizeOf = async ({ node, all: allSql, filtered, shards }: SizeProbe): Promise<TableSize> => {
      const ask = (sql: string): Promise<number> => this.#rowsOf({ source: node.source, nodes: [], sql }, server);
      const all = Math.max(1, (await ask(allSql)) * shards);
      if (!filtered) return { rows: all, all };
      const rows = all > thresholds.fewRows ? (await ask(filtered)) * shards : all;
      // With no index to go by, a server may take a condition to keep every row.
      return { rows: Math.max(1, rows < all ? rows : all / 2), all };
    };
    return Promise.all(probes.map(sizeOf)).catch(() => undefined);
  }

  async #rowsOf(command: Command, server: Estimator): Promise<number> {
    const name = `${command.source} ${command.sql}`;
    const known = this.#recent.get(name);
    if (known !== undefined) return known;
    const sql = estimateSql(server.sources.get(command.source).flavor, command.sql);
    const rows = estimatedRows((await server.readCommitted<string[][]>({ ...command, sql }, asked))[0]);
    this.#recent.set(name, rows, { size: name.length });
    return rows;
  }
}
