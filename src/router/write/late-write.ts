import type { Node, Table } from '../catalog/table.js';
import type { Write } from '../plan/command.js';

/** A write to one shard whose SQL is made when it is needed, so that other shards' can be on their way first. */
export class LateWrite implements Write {
  readonly source: string;
  readonly nodes: readonly Node[];
  readonly changes: Write['changes'];
  readonly #makeSql: () => string;
  #sql: string | undefined;

  constructor(table: Table, shard: number, makeSql: () => string) {
    const node = table.nodes[shard]!;
    this.source = node.source;
    this.nodes = [node];
    this.changes = [{ table, shard }];
    this.#makeSql = makeSql;
  }

  get sql(): string {
    return (this.#sql ??= this.#makeSql());
  }
}
