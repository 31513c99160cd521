import { groupBy } from '../../../group-by.js';
import { duplicateEntry } from '../../../mysql/duplicate-entry.js';
import { settle } from '../../../settle.js';
import { zip } from '../../../zip.js';
import { columnsNamed } from '../../catalog/family.js';
import type { GlobalKey } from '../../catalog/global-key.js';
import { type KeyPart, partOf } from '../../catalog/key-definition.js';
import { cascadesOf, type RowEffect } from '../../catalog/row-effect.js';
import { type DefinedTable, nodeAt } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { Execution } from '../execution.js';
import { removeLeftovers } from '../write/carrier.js';
import { type Entry, entryName, holding, isWhole, type KeyValue, nameOf } from './entry.js';
import { HiddenTables } from './hidden-tables.js';
import { amongOwn, identityParts, readImages, type RowImage } from './row-images.js';

interface Watched {
  /** By name. */
  readonly before: Map<string, RowImage>;
  /** Where to look afterwards. */
  readonly places: { readonly shard: number; readonly where: string }[];
  /** How many rows must be found there, less those that were there before. */
  growth: number;
  /** The rows whose children have been looked for, each with the kind of change. Foreign keys may form a circle. */
  readonly followed: Set<string>;
  keepsNames: boolean;
}

/**
 * Keeps the hidden tables in step with a write, whatever it computes: reads the rows before and after it, and applies the
 * difference. So defaults, triggers, generated columns and cascades are all MySQL's own. Use it inside `atomically`.
 */
export class KeyWatch {
  readonly #execution: Execution;
  readonly #tables = new Map<DefinedTable, Watched>();

  constructor(execution: Execution) {
    this.#execution = execution;
  }

  /** Locks and notes the rows that are about to be changed, and those that this may cascade to. Gives the former. */
  async before(table: DefinedTable, shard: number, where: string, change: RowEffect): Promise<RowImage[]> {
    const watched = this.#of(table);
    const cascades = cascadesOf(this.#execution.shards.layout.tables, table, change);
    const partsNamed = (owner: DefinedTable, names: readonly string[]): KeyPart[] =>
      columnsNamed(owner, names).map((column) => partOf(column));
    const referenced = cascades.flatMap(({ foreignKey }) => partsNamed(table, foreignKey.parentColumns));
    const more = table.key ? [partOf(table.key.column), ...referenced] : referenced;
    const images = await readImages(this.#execution, table, shard, { where, lock: 'FOR UPDATE', more });
    const kind = [change.deletes, ...change.columns.keys()].join();
    const fresh = images.filter(({ name }) => !watched.followed.has(kind + name));
    for (const { name } of fresh) watched.followed.add(kind + name);
    if (table.globalKeys && fresh.length > 0) await this.#note(table, shard, fresh, change);
    if (table.globalKeys && nodeAt(table, 0).ownRows) await this.#removeOldImages(table, shard, fresh);

    for (const { child, foreignKey, change: passedOn } of cascades) {
      const values = valuesOf(fresh, partsNamed(table, foreignKey.parentColumns));
      const spreads = child.key && !table.key;
      for (const condition of holding(partsNamed(child, foreignKey.columns), values)) {
        for (const at of spreads ? child.nodes.keys() : [child.key ? shard : 0])
          await this.before(child, at, spreads ? amongOwn(child, at, condition) : condition, passedOn);
      }
    }
    return images;
  }

  /** Says where new rows may be afterwards, and how many of them are sure to be. */
  expect(table: DefinedTable, shard: number, where: string, count = 0): void {
    if (!table.globalKeys) return;
    const watched = this.#of(table);
    watched.places.push({ shard, where });
    watched.growth += count;
  }

  /** Notes the rows that are in such a place already, or they would all look new. */
  async noteOthers(table: DefinedTable, shard: number, where: string): Promise<void> {
    for (const image of await readImages(this.#execution, table, shard, { where, lock: 'FOR UPDATE' }))
      this.#of(table).before.set(image.name, image);
  }

  /** Call it after the write. It fails with error 1062 for a duplicate. `order` has the names of rows that changed in turn. */
  async settle(order: readonly string[] = []): Promise<void> {
    const ranks = new Map(order.map((name, at) => [name, at]));
    for (const [table, { before, places, growth, keepsNames }] of this.#tables) {
      const after = new Map<string, RowImage>();
      const look = async (some: Watched['places']): Promise<void> => {
        for (const { shard, where } of some) {
          for (const image of await readImages(this.#execution, table, shard, { where, lock: 'FOR UPDATE' }))
            after.set(image.name, image);
        }
      };
      await settle([...groupBy(places, ({ shard }) => nodeAt(table, shard).source).values()].map(look));
      if (after.size < before.size + growth && identityParts(table).length > 0)
        refuse(
          `a trigger that changes the primary key of ${table.name}, which has keys across shards, without the TRIGGER right`,
        );
      for (const key of table.globalKeys ?? []) {
        const [leaving, arriving] = [lackedBy(after, before, key), lackedBy(before, after, key)];
        await this.#apply(table, key, leaving, arriving, keepsNames ? ranks : new Map());
        if (key.unique && !key.ready) await this.#askOtherShards(table, key, arriving);
      }
    }
  }

  /** Works out how to find the rows again, although the write may change the columns that name them. */
  async #note(table: DefinedTable, shard: number, images: readonly RowImage[], change: RowEffect): Promise<void> {
    const watched = this.#of(table);
    const newValues = ({ column = '' }: KeyPart): readonly string[] | undefined =>
      change.columns.get(column.toLowerCase());
    const stays = ({ column = '' }: KeyPart): boolean => !change.columns.has(column.toLowerCase());
    const identity = identityParts(table);
    const isNarrow = identity.length > 0 && identity.every((part) => stays(part) || newValues(part));
    const steady = [...identity, ...(isNarrow || !table.key ? [] : [partOf(table.key.column)])].filter(stays);
    const changing = identity.flatMap((part) => {
      const values = newValues(part);
      const old = values && holding([part], valuesOf(images, [part]));
      return old ? `(${[...old, ...values.map((sql) => `${part.sql} = ${sql}`)].join(' OR ')})` : [];
    });
    watched.keepsNames &&= identity.length > 0 && identity.every(stays);
    if (change.deletes) watched.growth -= images.length;
    for (const image of images) watched.before.set(image.name, image);

    const anyRow = isNarrow ? 'TRUE' : amongOwn(table, shard, 'TRUE');
    for (const condition of steady.length > 0 ? holding(steady, valuesOf(images, steady)) : [anyRow]) {
      const where = [condition, ...changing].join(' AND ');
      watched.places.push({ shard, where });
      if (!isNarrow) await this.noteOthers(table, shard, where);
    }
  }

  /** Until a reshard's cleanup, a row's old image would go on holding the values that the row gives up. */
  async #removeOldImages(table: DefinedTable, shard: number, images: readonly RowImage[]): Promise<void> {
    const { key, reshard } = table;
    if (!key || !reshard) return;
    const parts = [...identityParts(table), partOf(key.column)];
    const keys = images.flatMap((image) => image.shardKey ?? []);
    const homes = zip(images, await key.shardsOf(keys, reshard.from.length));
    for (const [home, here] of groupBy(homes, ([, each]) => each)) {
      const conditions = holding(
        parts,
        valuesOf(
          here.map(([image]) => image),
          parts,
        ),
      );
      if (home !== shard) await removeLeftovers(this.#execution, table, home, conditions);
    }
  }

  async #apply(
    table: DefinedTable,
    key: GlobalKey,
    leaving: readonly Holding[],
    arriving: readonly Holding[],
    ranks: ReadonlyMap<string, number>,
  ): Promise<void> {
    if (!key.record) return;
    const hidden = new HiddenTables(this.#execution.shards, table.name, key);
    if (ranks.size < 2 || !key.unique || leaving.length === 0 || arriving.length === 0) {
      await hidden.remove(leaving);
      return hidden.add(arriving);
    }
    const rankOf = ({ image }: Holding): number => ranks.get(image.name) ?? ranks.size;
    const [left, arrived] = [groupBy(leaving, rankOf), groupBy(arriving, rankOf)];
    const turns = [...new Set([...left.keys(), ...arrived.keys()])].sort((a, b) => a - b);
    await hidden.exchange(turns.map((turn) => ({ leaving: left.get(turn) ?? [], arriving: arrived.get(turn) ?? [] })));
  }

  /** While a key is being built. Each of two rivals has written its row by now, so one of them waits for the other. */
  async #askOtherShards(table: DefinedTable, key: GlobalKey, arriving: readonly Holding[]): Promise<void> {
    for (const shard of table.nodes.keys()) {
      const values = arriving.filter(({ image }) => image.shard !== shard).map(({ value }) => value);
      for (const condition of holding(key.parts, values)) {
        const where = amongOwn(table, shard, condition);
        const [rival] = await readImages(this.#execution, table, shard, { where, lock: 'LOCK IN SHARE MODE' });
        const { flavor } = this.#execution.shards.sources.first;
        if (rival) throw duplicateEntry(flavor, key.parts.map(rival.field).join('-'), table.name, key.name);
      }
    }
  }

  #of(table: DefinedTable): Watched {
    let watched = this.#tables.get(table);
    if (!watched)
      this.#tables.set(
        table,
        (watched = { before: new Map(), places: [], growth: 0, followed: new Set(), keepsNames: true }),
      );
    return watched;
  }
}

interface Holding extends Entry {
  readonly image: RowImage;
}

/** The entries that some rows have, and `others` do not. */
function lackedBy(
  others: ReadonlyMap<string, RowImage>,
  images: ReadonlyMap<string, RowImage>,
  key: GlobalKey,
): Holding[] {
  const named = (all: typeof images): Map<string, Holding> => {
    const found = new Map<string, Holding>();
    for (const image of all.values()) {
      const entry = image.entries.get(key);
      if (entry) found.set(entryName(entry), { ...entry, image });
    }
    return found;
  };
  const known = named(others);
  return [...named(images)].flatMap(([name, each]) => (known.has(name) ? [] : each));
}

function valuesOf(images: readonly RowImage[], parts: readonly KeyPart[]): KeyValue[] {
  const values = images.map(({ field }) => parts.map(field)).filter((value): value is Buffer[] => isWhole(value));
  return [...new Map(values.map((value) => [nameOf(value), value])).values()];
}
