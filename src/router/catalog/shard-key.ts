import { invariant } from '../../errors.js';
import type { Database } from '../../mysql/database.js';
import { columnOf, type ColumnSchema, type TableSchema } from '../../mysql/schema.js';
import { shardColumn } from '../../mysql/shard-column.js';
import { refuse } from '../refuse.js';
import { Collation } from './collation.js';
import { type KeyType, keyTypeOf } from './key-type.js';
import { type Algorithm, type Key, place } from './placement.js';

interface KeyRule {
  readonly name: string;
  readonly shardKey?: string | undefined;
  readonly algorithm?: Algorithm | undefined;
  readonly nodes: { readonly length: number };
}

/** Says which shard a value of a split table's key belongs to. */
export class ShardKey {
  readonly column: ColumnSchema;
  readonly type: KeyType;
  readonly algorithm: Algorithm;
  /** Whether keys that MySQL calls equal always share a shard. If not, a key can neither prune nor join in place. */
  readonly exact: boolean;
  /** Two keys with one signature place equal values alike. */
  readonly signature: string;
  readonly #shards: number;
  readonly #collation: Collation | undefined;

  /** Refuses a column that the rule's algorithm can't place. `source` is asked how a collation compares. */
  constructor(rule: KeyRule, schema: TableSchema, source: Database) {
    const named = `the shard key ${rule.name}.${rule.shardKey}`;
    this.column = columnOf(schema, rule.shardKey) ?? refuse(`${named}, which is not a column`);
    const { columnType, collation, generated, stampedOnUpdate } = this.column;
    if ((generated && rule.shardKey !== shardColumn) || stampedOnUpdate)
      refuse(`${named}, whose value the server computes`);
    this.type = keyTypeOf(this.column) ?? refuse(`${named} of type ${columnType}`);
    const integer = this.type.family === 'integer';
    const text = this.type.family.startsWith('text');
    this.algorithm = rule.algorithm ?? (integer ? 'mod' : 'jump');
    if (!integer && this.algorithm !== 'jump' && !(text && this.algorithm === 'java-string')) {
      refuse(`the algorithm ${this.algorithm} for ${named} of type ${columnType}`);
    }
    const folding = text && !collation?.endsWith('_bin') ? collation : null;
    this.exact = !(folding && this.algorithm === 'java-string');
    this.signature = `${this.algorithm} ${this.type.family}`;
    this.#shards = rule.nodes.length;
    this.#collation = folding && this.exact ? new Collation(source, folding) : undefined;
  }

  /** Whether it is text that is placed by its collation's weight, which only the server may know. */
  get isWeighed(): boolean {
    return this.#collation !== undefined;
  }

  /** The shard of each key from `type.read`, among the table's shards or another number of them. */
  async shardsOf(keys: readonly Key[], shards = this.#shards): Promise<number[]> {
    const weights = this.#collation && (await this.#collation.weigh(keys as string[]));
    const placed = weights?.map((weight) => weight.join('')) ?? keys;
    return placed.map((key) => place(this.algorithm, key, shards));
  }

  /** The same with no promise, for a key that is not weighed. */
  shardOf(key: Key): number {
    invariant(!this.#collation, 'text is placed by its weight');
    return place(this.algorithm, key, this.#shards);
  }
}
