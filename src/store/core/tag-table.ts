import { SegmintError } from '../../errors.js';
import type { Parameter } from '../dialects/dialect.js';

/** Another system's table of counters, used in place. Its columns can't change, so settings stay in segmint_tags. */
export interface ForeignTagTable {
  readonly name: string;
  readonly keyColumn: string;
  /** Added to its `max_id`, this gives the first ID not yet leased. */
  readonly counterOffset: bigint;
  /** Selects `delta` and `remainder`: a tag's IDs are those that leave that remainder. */
  readonly strideSql: string;
  /** What its own nodes also set with each lease. */
  readonly onLeaseSql: string;
  /** Columns for a new row, beside the key, `max_id` and `step`. */
  newRow(maxId: bigint): Record<string, Parameter>;
}

export const tagTables = {
  native: undefined,
  leaf: {
    name: 'leaf_alloc',
    keyColumn: 'biz_tag',
    counterOffset: 0n,
    strideSql: '1 AS delta, 0 AS remainder',
    onLeaseSql: 'update_time = CURRENT_TIMESTAMP',
    newRow: () => ({}),
  },
  tinyid: {
    name: 'tiny_id_info',
    keyColumn: 'biz_type',
    counterOffset: 1n,
    strideSql: 'delta, remainder',
    onLeaseSql: 'update_time = CURRENT_TIMESTAMP, version = version + 1',
    newRow: (maxId) => ({ begin_id: maxId, delta: 1, remainder: 0, version: 1 }),
  },
} satisfies Record<string, ForeignTagTable | undefined>;

export type TagTableName = keyof typeof tagTables;

export function toTagTableName(name: string): TagTableName {
  if (Object.hasOwn(tagTables, name.toLowerCase())) return name.toLowerCase() as TagTableName;
  const names = Object.keys(tagTables).join(', ');
  throw new SegmintError('SEGMINT_BAD_CONFIG', `The tag table must be one of ${names}; got "${name}"`);
}

/** The tables that hold a store's tags. */
export function tablesOfTags(name: TagTableName): string[] {
  const foreign = tagTables[name];
  return foreign ? ['segmint_tags', foreign.name] : ['segmint_tags'];
}
