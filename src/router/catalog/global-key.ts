import type { Database } from '../../mysql/database.js';
import { Collation, type Weight } from './collation.js';
import {
  definitionOf,
  holdsSame,
  type Keyed,
  type KeyDefinition,
  type KeyPart,
  type KeyRecord,
  wantedKeys,
} from './key-definition.js';
import { type KeyType, keyTypeOf } from './key-type.js';
import type { Key } from './placement.js';

interface Node {
  readonly source: string;
  readonly table: string;
}

/** A value of a key, as the keys of its parts. */
export type PartKeys = readonly (Key | undefined)[];

const afterPart = ',';

/**
 * A unique key without the shard key, or a lookup. Its entries map each value to the shard key of the row that has it,
 * in hidden tables that are split by the value. docs/keys.md gives the reasoning.
 */
export class GlobalKey implements KeyDefinition {
  readonly name: string;
  readonly unique: boolean;
  readonly parts: readonly KeyPart[];
  readonly basis: readonly string[];
  /** Undefined until it has hidden tables. */
  readonly record: KeyRecord | undefined;
  readonly nodes: readonly Node[];
  /** Whether it has every row. Until then only the shards can tell who holds a value. */
  readonly ready: boolean;
  /** For each part that has a say in where an entry goes. */
  readonly types: readonly (KeyType | undefined)[];
  readonly #collations: readonly (Collation | undefined)[];

  /** `source` is asked how collations compare. */
  constructor({ name, unique, parts, basis }: KeyDefinition, record: KeyRecord | undefined, source: Database) {
    this.name = name;
    this.unique = unique;
    this.parts = parts;
    this.basis = basis;
    this.record = record;
    this.nodes = record ? hiddenNodes(record) : [];
    this.ready = record?.state === 'ready';
    this.types = parts.map((part) => (!part.collation || /^utf8/.test(part.collation) ? keyTypeOf(part) : undefined));
    this.#collations = parts.map(({ collation }, at) =>
      collation && this.types[at] && !collation.endsWith('_bin') ? new Collation(source, collation) : undefined,
    );
  }

  /** For each value, a text that all the values that equal it share. */
  async likenessOf(values: readonly PartKeys[]): Promise<string[]> {
    const parts = await this.#weigh(values);
    return values.map((_, row) => parts.map((weights) => weights[row]?.join('') + afterPart).join(''));
  }

  /** Each value's hidden table, by FNV-1a of its likeness. Stored entries depend on this, so its results may never change. */
  async placesOf(values: readonly PartKeys[]): Promise<number[]> {
    const parts = await this.#weigh(values);
    return values.map((_, row) => {
      let hash = 0x811c9dc5 | 0;
      for (const weights of parts) {
        for (const piece of weights[row] ?? []) hash = hashOn(hash, piece);
        hash = hashOn(hash, afterPart);
      }
      return (hash >>> 8) % this.nodes.length;
    });
  }

  /** For each part, the weight that it has in each value. */
  async #weigh(values: readonly PartKeys[]): Promise<Weight[][]> {
    const parts: Weight[][] = [];
    for (const [at, collation] of this.#collations.entries()) {
      const keys = values.map(({ [at]: key = '' }) => (Buffer.isBuffer(key) ? key.toString('hex') : String(key)));
      parts.push(collation ? await collation.weigh(keys) : keys.map((key) => [key]));
    }
    return parts;
  }
}

function hashOn(hash: number, text: string): number {
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash;
}

export const hiddenPrefix = 'segmint_key_';

export function hiddenNodes({ id, sources }: KeyRecord): Node[] {
  return sources.map((source, at) => ({ source, table: `${hiddenPrefix}${id}_${at}` }));
}

/**
 * The keys that writes must keep: the recorded ones that still fit the definition, whatever this router's file says,
 * and the unique ones that have yet to be recorded. Undefined for none.
 */
export function globalKeysOf(table: Keyed, source: Database): GlobalKey[] | undefined {
  const wanted = wantedKeys(table);
  const recorded = (table.keyTables ?? []).filter((key) =>
    holdsSame(key, definitionOf(table, key.name, key.unique, key.parts)),
  );
  const keys = [
    ...recorded.map((key) => new GlobalKey(wanted.find((each) => holdsSame(each, key)) ?? key, key, source)),
    ...wanted
      .filter((key) => key.unique && !recorded.some((each) => holdsSame(each, key)))
      .map((key) => new GlobalKey(key, undefined, source)),
  ];
  return keys.length > 0 ? keys : undefined;
}
