import { invariant } from '../../../errors.js';
import { MAX_ID, MAX_IDS_PER_CALL } from '../../../limits.js';
import { columnOf } from '../../../mysql/schema.js';
import type { Sources } from '../../backend/sources.js';
import type { Table } from '../../catalog/table.js';
import { StaleLayout } from '../../fencing/fences.js';
import { maxOf } from './automatic-tag.js';
import { awaitHolders } from './await-holders.js';
import type { Holder } from './holder.js';
import { Claim, earlierEras, type Holding } from './holding.js';
import { isMarked, type Marks, raisingSql, readMarks, restartingSql, spanOf } from './id-marks.js';
import { Stride } from './stride.js';
import type { Outlook, Supply } from './supply.js';

export interface Drawn {
  readonly ids: bigint[];
  /** Without a span, the IDs lie where callers have supplied others, and must be looked for first. */
  readonly claim: Claim;
}

export interface TableIdsSetting {
  readonly sources: Sources;
  readonly holder: Holder;
  /** False for a router that was given nowhere to draw IDs. It can still take supplied ones. */
  readonly hasSupplier: boolean;
  supplyFor(table: Table, era: string): Promise<Supply>;
}

/** Keeps the generated and the supplied IDs of one version of a table apart. */
export class TableIds {
  readonly table: Table;
  readonly #setting: TableIdsSetting;
  readonly #holding: Holding;
  readonly #strides = { floor: new Stride(), low: new Stride(), high: new Stride() };
  #opening: { era: string; supply: Promise<Supply> } | undefined;
  /** The supply, and the latest marks that it has been told of. */
  #ready: { marks: Marks; supply: Supply } | undefined;
  /** A table of this name may have been dropped and made again since the last beat. */
  #isNew = true;

  constructor(setting: TableIdsSetting, table: Table) {
    this.table = table;
    this.#setting = setting;
    this.#holding = setting.holder.of(table.name);
  }

  async draw(count: number): Promise<Drawn> {
    const holding = this.#holding;
    if (this.#isNew || !holding.lease?.holds) await this.#renew();
    const { marks, supply } = this.#ready?.marks === holding.marks ? this.#ready : await this.#obey(holding.marks);
    let ids = await supply.draw(Math.min(count, MAX_IDS_PER_CALL));
    while (ids.length < count) ids = ids.concat(await supply.draw(Math.min(count - ids.length, MAX_IDS_PER_CALL)));
    if (marks.era !== holding.marks.era) throw new StaleLayout(this.table.name);
    this.#strides.floor.end();
    const span = spanOf(ids);
    return { ids, claim: new Claim(holding, span && !isMarked(holding.marks, span) ? span : undefined) };
  }

  /** Resolves once any row that got one of these IDs from a router is on its shard, and no other will get one. */
  async admit(supplied: readonly bigint[]): Promise<Claim> {
    const holding = this.#holding;
    if (this.#isNew || !holding.lease?.holds) await this.#renew();
    const { era } = holding.marks;
    const outside = (marks: Marks): bigint[] =>
      supplied.filter(
        (id) => id >= 0n && id <= MAX_ID && (marks.era !== era || !isMarked(marks, { low: id, high: id })),
      );
    const span = spanOf(outside(holding.obeyed));
    if (span) {
      const unmarked = outside(holding.marks);
      if (unmarked.length > 0) await this.#mark(unmarked);
      await this.#awaitHolders(span);
    }
    if (era !== holding.marks.era) throw new StaleLayout(this.table.name);
    return new Claim(holding, undefined);
  }

  /** Starts the numbering again from where the shards' AUTO_INCREMENT stands. */
  async restart(): Promise<void> {
    await this.#change(restartingSql(this.table.name));
    await this.#awaitHolders(undefined);
  }

  /** For a named tag, what `AUTO_INCREMENT = next` does. */
  async moveTo(next: bigint): Promise<void> {
    const supply = this.#setting.hasSupplier ? await this.#supplyIn(this.#holding.marks.era) : undefined;
    if ((await supply?.outlook())?.movable) (await this.admit([next - 1n])).release();
  }

  async #renew(): Promise<void> {
    await this.#setting.holder.renew(this.#holding);
    if (this.table.id?.automatic && !this.#holding.marks.era)
      await this.#change(restartingSql(this.table.name, { first: true }));
    this.#isNew = false;
  }

  async #obey(marks: Marks): Promise<{ marks: Marks; supply: Supply }> {
    const supply = await this.#supplyIn(marks.era);
    await supply.pass(marks.floor);
    return (this.#ready = { marks, supply });
  }

  #supplyIn(era: string): Promise<Supply> {
    if (this.#opening?.era === era) return this.#opening.supply;
    const open = async (): Promise<Supply> => {
      if (this.table.id?.automatic) await this.#awaitHolders(earlierEras);
      return this.#setting.supplyFor(this.table, era);
    };
    const supply = open();
    this.#opening = { era, supply };
    supply.catch(() => (this.#opening = undefined));
    return supply;
  }

  async #mark(supplied: readonly bigint[]): Promise<void> {
    const { table } = this;
    const strides = this.#strides;
    const column = columnOf(table.schema, table.id?.column);
    invariant(column, 'the table has an ID column');
    // An automatic tag is moved by whoever next draws from it. Other programs may draw from a named one.
    const named = this.#setting.hasSupplier && !table.id?.automatic;
    const supply = named ? await this.#supplyIn(this.#holding.marks.era) : undefined;
    const { movable, lowest, max }: Outlook = (await supply?.outlook()) ?? {
      movable: table.id?.automatic === true,
      lowest: 0n,
      max: maxOf(column),
    };
    const isBehind = (id: bigint): boolean => (movable ? id <= max : id < lowest);
    const behind = spanOf(supplied.filter(isBehind));
    const span = spanOf(supplied.filter((id) => !isBehind(id) && (movable || id <= max)));
    if (!behind && !span) return;
    const reach = behind && (movable ? behind.high + 1n : lowest);
    const floor =
      reach === undefined ? 0n : reach + strides.floor.beyond(reach, max < maxOf(column) ? max : maxOf(column));
    const ahead = span && {
      low: span.low - strides.low.beyond(-span.low, -lowest),
      high: span.high + strides.high.beyond(span.high, movable ? MAX_ID : max),
    };
    await supply?.pass(floor);
    await this.#change(raisingSql(table.name, { floor, ahead }));
  }

  async #change(sql: string): Promise<void> {
    const { name } = this.table;
    this.#holding.learn((await readMarks(this.#setting.sources.home, [name], [sql])).get(name));
  }

  #awaitHolders(span: Claim['span']): Promise<void> {
    const { sources, holder } = this.#setting;
    return awaitHolders({ sources, router: holder.router }, this.table, this.#holding, span);
  }
}
