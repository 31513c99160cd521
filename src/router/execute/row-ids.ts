import { SegmintError } from '../../errors.js';
import type { Ids, Sequence } from '../../ids.js';
import { MAX_ID } from '../../limits.js';
import { explainOverlap, lowestIdOf } from '../../lowest-id.js';
import type { Sources } from '../backend/sources.js';
import { highestStoredId } from '../catalog/highest-stored-id.js';
import type { Records } from '../catalog/records.js';
import { drawsIds, type Table, type TableRecord } from '../catalog/table.js';

export type Draw = (count: number) => Promise<bigint[]>;

const maxDraw = 100_000;
const maxRedraws = 3;

/** Libraries count up from `insertId`, as MySQL lets them. So IDs that straddle two blocks are dropped for others. */
async function consecutive(sequence: Sequence, count: number): Promise<bigint[]> {
  let ids = await sequence.nextMany(count);
  if (sequence.scrambled) return ids;
  for (let redraws = 0; redraws < maxRedraws && ids.at(-1)! - ids[0]! !== BigInt(count - 1); redraws++) {
    const stepsByOne = count === 2 || ids[1]! - ids[0]! === 1n || ids[2]! - ids[1]! === 1n;
    const others = stepsByOne && (await sequence.nextMany(count).catch(() => undefined));
    if (!others) break;
    ids = others;
  }
  return ids;
}

/** Draws IDs for new rows, once it is sure that they can't repeat those that a table holds. */
export class RowIds {
  readonly #supplier: Ids | undefined;
  readonly #sources: Sources;
  readonly #records: Records;
  readonly #draws = new Map<string, { version: number; draw: Promise<Draw> }>();

  /** Tables that were there at open, whose stored IDs are still to be compared with their tag. */
  readonly #unchecked = new Set<string>();

  constructor(supplier: Ids | undefined, sources: Sources, records: Records) {
    this.#supplier = supplier;
    this.#sources = sources;
    this.#records = records;
  }

  /** What to record of a table that is new to the router. Blocks leased before now may lie below its rows' IDs. */
  async firstUse(table: Table): Promise<Pick<TableRecord, 'storeId' | 'idFloor'>> {
    if (!drawsIds(table)) return {};
    const highest = await this.#checkCounter(table, { isNew: true });
    return {
      storeId: await this.#supplier?.storeId(),
      idFloor: highest === undefined ? undefined : String(highest + 1n),
    };
  }

  /** The check at open. If it fails, it is made again before the table's first ID. */
  async check(table: Table): Promise<void> {
    if (!drawsIds(table) || !this.#supplier) return;
    this.#unchecked.add(table.name);
    await this.#drawFor(table);
  }

  async draw(table: Table, count: number): Promise<bigint[]> {
    const draw = await this.#drawFor(table);
    let ids = await draw(Math.min(count, maxDraw));
    while (ids.length < count) ids = ids.concat(await draw(Math.min(count - ids.length, maxDraw)));
    return ids;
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

  #drawFor(table: Table): Promise<Draw> {
    const known = this.#draws.get(table.name);
    if (known?.version === table.version) return known.draw;
    const draw = this.#prepare(table);
    this.#draws.set(table.name, { version: table.version, draw });
    draw.catch(() => this.#draws.delete(table.name));
    return draw;
  }

  async #prepare(table: Table): Promise<Draw> {
    const ids = this.#ids(table);
    const storeId = await ids.storeId();
    if (table.storeId !== undefined && table.storeId !== storeId) {
      const message = `The IDs of ${table.name} come from store ${table.storeId}, but this router draws from store ${storeId}`;
      throw new SegmintError('SEGMINT_STORE_MISMATCH', message);
    }
    if (table.storeId === undefined) await this.#records.replace({ ...table, storeId });
    const { tag } = table.id!;
    if (tag === undefined) return (count) => ids.nextSnowflakes(count);
    if (this.#unchecked.has(table.name)) await this.#checkCounter(table, { isNew: false });
    this.#unchecked.delete(table.name);
    const floor = BigInt(table.idFloor ?? 0);
    let sequence: Sequence | undefined;
    return async (count) => {
      if (!sequence) (sequence = await ids.sequence(tag)).dropBelow(floor);
      return count === 1 ? [sequence.tryNext() ?? (await sequence.next())] : consecutive(sequence, count);
    };
  }

  /** The rows are read first, since the counter only rises. */
  async #checkCounter(table: Table, { isNew }: { isNew: boolean }): Promise<bigint | undefined> {
    const { column, tag } = table.id!;
    const highest = tag === undefined ? undefined : await highestStoredId(this.#sources, table);
    if (highest === undefined) return undefined;
    const ids = this.#ids(table);
    const state = (await ids.getTag?.(tag!)) ?? { start: 0n, max: MAX_ID, counter: await ids.counter(tag!) };
    const { counter, max, daily, scrambled } = state;
    if (lowestIdOf(state) > highest) return highest;
    if (scrambled || (daily && highest > max)) {
      // Once it numbers a table, such a tag's own IDs lie above its counter: scrambled, or dated by a wrong clock.
      if (!isNew) return highest;
      throw new SegmintError(
        'SEGMINT_BAD_CONFIG',
        explainOverlap(tag!, state, `${table.name}.${column}`, highest + 1n),
      );
    }
    throw new SegmintError(
      'SEGMINT_BAD_CONFIG',
      `${table.name}.${column} holds ${highest}, but the tag ${tag} is only at ${counter}. Run: segmint tag advance ${tag} ${highest + 1n}`,
    );
  }
}
