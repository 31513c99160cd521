import { hasCode, invariant, SegmintError } from '../../errors.js';
import type { Ids } from '../../ids.js';
import { explainOverlap, lowestIdOf } from '../../lowest-id.js';
import type { Sources } from '../backend/sources.js';
import { highestStoredId } from '../catalog/highest-stored-id.js';
import { idColumnOf } from '../catalog/id-column.js';
import type { Records } from '../catalog/records.js';
import { drawsIds, type Table, type TableRecord } from '../catalog/table.js';
import { automaticSupply } from './ids/automatic-tag.js';
import { Holder } from './ids/holder.js';
import { readMarks, restartingSql } from './ids/id-marks.js';
import { snowflakeSupply, stateOf, type Supply, TagSupply } from './ids/supply.js';
import { TableIds, type TableIdsSetting } from './ids/table-ids.js';

/** Gives each table its IDs, once it is sure that they can't repeat those that the table holds. */
export class RowIds implements TableIdsSetting {
  readonly sources: Sources;
  readonly holder: Holder;
  readonly #supplier: Ids | undefined;
  readonly #records: Records;
  readonly #tables = new Map<string, TableIds>();

  /** Tables that were there at open, whose stored IDs are still to be compared with their tag. */
  readonly #unchecked = new Set<string>();

  /** `router` is the name that this router's connections go by. */
  constructor(supplier: Ids | undefined, sources: Sources, records: Records, router: string) {
    this.#supplier = supplier;
    this.sources = sources;
    this.#records = records;
    this.holder = new Holder(sources.home, router);
  }

  get hasSupplier(): boolean {
    return this.#supplier !== undefined;
  }

  of(table: Table): TableIds {
    let ids = this.#tables.get(table.name);
    if (ids?.table.version !== table.version || ids.table.schema !== table.schema)
      this.#tables.set(table.name, (ids = new TableIds(this, table)));
    return ids;
  }

  /** What to record of a table that is new to the router. Blocks leased before now may lie below its rows' IDs. */
  async firstUse(table: Table): Promise<Pick<TableRecord, 'storeId' | 'idFloor'>> {
    if (!drawsIds(table)) return {};
    const highest = await this.#checkCounter(table, { isNew: true });
    await readMarks(this.sources.home, [table.name], [restartingSql(table.name)]);
    const storeId = await this.#supplier?.storeId().catch((error) => {
      // It may never draw an ID. If it does, the store is recorded then.
      if (!table.id?.automatic || !hasCode(error, 'SEGMINT_UNAVAILABLE')) throw error;
      return undefined;
    });
    return { storeId, idFloor: highest === undefined ? undefined : String(highest + 1n) };
  }

  /** The check at open. If it fails, it is made again before the table's first ID. An automatic tag needs none. */
  async check(table: Table): Promise<void> {
    if (!drawsIds(table) || table.id?.automatic || !this.#supplier) return;
    this.#unchecked.add(table.name);
    await this.supplyFor(table, '');
  }

  /** After a TRUNCATE, a RENAME, or the table option `AUTO_INCREMENT = next`. */
  async follow(table: Table, next: bigint | undefined): Promise<void> {
    if (!drawsIds(table)) return;
    if (table.id?.automatic) return this.of(table).restart();
    if (next) await this.of(table).moveTo(next);
  }

  async supplyFor(table: Table, era: string): Promise<Supply> {
    const ids = this.#ids(table);
    const storeId = await ids.storeId();
    if (table.storeId !== undefined && table.storeId !== storeId) {
      const message = `The IDs of ${table.name} come from store ${table.storeId}, but this router draws from store ${storeId}`;
      throw new SegmintError('SEGMINT_STORE_MISMATCH', message);
    }
    if (table.storeId === undefined) await this.#records.replace({ ...table, storeId });
    const column = idColumnOf(table)?.column;
    invariant(table.id && column, 'the table has an ID column');
    const { tag, automatic } = table.id;
    if (automatic) return automaticSupply({ ids, sources: this.sources }, table, column, era);
    if (tag === undefined) return snowflakeSupply(ids);
    if (this.#unchecked.has(table.name)) await this.#checkCounter(table, { isNew: false });
    this.#unchecked.delete(table.name);
    return new TagSupply(ids, tag, BigInt(table.idFloor ?? 0));
  }

  #ids(table: Table): Ids {
    const ids = this.#supplier;
    if (!ids)
      throw new SegmintError(
        'SEGMINT_BAD_CONFIG',
        `${table.name} has generated IDs, so the router needs somewhere to draw them: ids, or SEGMINT_DATABASE_URL for a command`,
      );
    return ids;
  }

  /** The rows are read first, since the counter only rises. */
  async #checkCounter(table: Table, { isNew }: { isNew: boolean }): Promise<bigint | undefined> {
    const { column, tag } = table.id ?? {};
    const highest = tag === undefined ? undefined : await highestStoredId(this.sources, table);
    if (tag === undefined || highest === undefined) return undefined;
    const state = await stateOf(this.#ids(table), tag);
    const { counter, max, daily, scrambled } = state;
    if (lowestIdOf(state) > highest) return highest;
    // Once it numbers a table, a scrambled tag's own IDs lie above its counter, and so may those that callers supply.
    if (!isNew && (scrambled || daily || highest >= max || (await this.#isMarkedAhead(table, highest)))) return highest;
    throw new SegmintError(
      'SEGMINT_BAD_CONFIG',
      scrambled || (daily && highest > max)
        ? explainOverlap(tag, state, `${table.name}.${column}`, highest + 1n)
        : `${table.name}.${column} holds ${highest}, but the tag ${tag} is only at ${counter}. Run: segmint tag advance ${tag} ${highest + 1n}`,
    );
  }

  async #isMarkedAhead({ name }: Table, id: bigint): Promise<boolean> {
    return id <= ((await readMarks(this.sources.home, [name])).get(name)?.ahead?.high ?? -1n);
  }
}
