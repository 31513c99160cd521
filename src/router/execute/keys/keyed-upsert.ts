import { isDeepStrictEqual } from 'node:util';
import { SegmintError } from '../../../errors.js';
import { groupBy } from '../../../group-by.js';
import { duplicateEntry } from '../../../mysql/duplicate-entry.js';
import type { IndexSchema } from '../../../mysql/schema.js';
import { zip } from '../../../zip.js';
import type { Answer } from '../../backend/link.js';
import { followsParent, placingColumns } from '../../catalog/family.js';
import type { GlobalKey } from '../../catalog/global-key.js';
import { covers, type KeyPart, partOf, partsOf } from '../../catalog/key-definition.js';
import { type DefinedTable, nodeAt } from '../../catalog/table.js';
import type { UpsertEffect } from '../../plan/write/key-effects.js';
import type { InsertStep } from '../../plan/write/write-plan.js';
import type { Execution } from '../execution.js';
import type { WriteHeader } from '../header.js';
import { Carrier } from '../write/carrier.js';
import { type Batch, byShard, type NewRow } from '../write/new-row.js';
import { shardsOfStored } from '../write/stored-keys.js';
import { holding, isWhole, type KeyValue, nameOf, partKeysOf } from './entry.js';
import { foresee } from './foresee.js';
import { HiddenTables } from './hidden-tables.js';
import { KeyWatch } from './key-watch.js';
import { amongOwn, identityParts, readImages } from './row-images.js';
import { ignoringDuplicate, savepoint, skippedRow } from './savepoint.js';

/** Sends the caller's statement for some of its rows, each to its own shard. */
export type SendRows = (rows: readonly NewRow[]) => Promise<Answer[]>;

/** A stored row that has the value which a new row has in a key. */
interface Holder {
  readonly key: GlobalKey;
  readonly value: KeyValue;
  readonly shard: number;
}

/** A unique index that each shard enforces by itself. */
interface LocalKey {
  readonly parts: readonly KeyPart[];
  readonly hasId: boolean;
}

interface Place {
  readonly shard: number;
  readonly where: string;
}

type Holders = ReadonlyMap<NewRow, readonly Holder[]>;

const maxTries = 4;

/**
 * INSERT IGNORE, REPLACE and ON DUPLICATE KEY UPDATE. A row that a new one collides with is carried to the new row's
 * shard, where MySQL itself meets it. So the choice among keys, the counts and the insert ID are one table's.
 */
export class KeyedUpsert {
  readonly #step: InsertStep;
  readonly #table: DefinedTable;
  readonly #rows: readonly NewRow[];
  readonly #execution: Execution;
  readonly #send: SendRows;
  readonly #keys: readonly GlobalKey[];
  readonly #localKeys: readonly LocalKey[];
  readonly #naming: readonly KeyPart[];
  #fieldOf: (row: NewRow, part: KeyPart) => Buffer | null = () => null;

  static async of(step: InsertStep, batch: Batch, execution: Execution, send: SendRows): Promise<KeyedUpsert> {
    const upsert = new KeyedUpsert(step, batch.rows, execution, send);
    const parts = [...upsert.#naming, ...[...upsert.#keys, ...upsert.#localKeys].flatMap((key) => key.parts)];
    upsert.#fieldOf = await foresee(step.target, batch, parts, execution);
    return upsert;
  }

  private constructor(step: InsertStep, rows: readonly NewRow[], execution: Execution, send: SendRows) {
    const { table } = step.target;
    this.#step = step;
    this.#table = table;
    this.#rows = rows;
    this.#execution = execution;
    this.#send = send;
    this.#keys = table.globalKeys?.filter(({ unique }) => unique) ?? [];
    this.#naming = table.globalKeys ? namingParts(table) : [];
    const sqlOf = (parts: readonly KeyPart[]): string => parts.map(({ sql }) => sql).join();
    this.#localKeys = (step.upsertEffect ? table.schema.indexes : []).flatMap((index) => {
      const parts = index.unique && partsOf(table.schema, index);
      if (!parts || this.#keys.some((key) => sqlOf(key.parts) === sqlOf(parts))) return [];
      return { parts, hasId: covers(index, table.id?.column) };
    });
  }

  /** Rows go together as long as each finds on its own shard the rows that it meets, and none has a value that an earlier one had. */
  async run(rows = this.#rows): Promise<Answer[]> {
    if (rows.length === 1 || this.#step.upsertEffect?.isComputed || this.#keys.some(({ ready }) => !ready))
      return this.#oneByOne(rows);
    const { holders, repeating } = await this.#findHolders(rows);
    const answers: Answer[] = [];
    const together: NewRow[] = [];
    const movesRows = placingColumns(this.#table).some((name) =>
      this.#step.upsertEffect?.columns.has(name.toLowerCase()),
    );
    // After a row that went alone, a holder may have left the shard where it was found.
    let mayHaveMoved = false;
    const later: NewRow[] | undefined = rows === this.#rows && this.#onlyAdds && this.#meetOnlyAcross ? [] : undefined;
    const mayVisit = !movesRows && this.#holdersMayTravelTogether;
    for (const row of rows) {
      const isHere = ({ shard }: Holder): boolean => shard === row.shard && !mayHaveMoved;
      const own = holders.get(row) ?? [];
      const blocker = this.#onlyAdds && own.find(({ key, value }) => this.#spells(row, key, value));
      if (!repeating.has(row) && (mayVisit || own.every(isHere))) together.push(row);
      else if (blocker) answers.push(this.#skip(row, blocker.key));
      else if (later) later.push(row);
      else {
        answers.push(...(await this.#writeWithVisitors(together.splice(0), holders)), ...(await this.#oneByOne([row])));
        mayHaveMoved = movesRows;
      }
    }
    return answers.concat(await this.#writeWithVisitors(together, holders), later?.length ? await this.run(later) : []);
  }

  /** Then a value that is taken stays so to the end of the statement. */
  get #onlyAdds(): boolean {
    return this.#step.target.ignore && !this.#step.target.upsert;
  }

  /** Whether rows can meet only in keys across shards. One that repeats no earlier value may then go before the others. */
  get #meetOnlyAcross(): boolean {
    const { schema, id } = this.#table;
    const idsAreNew = this.#rows.every(({ generated }) => generated);
    const isSafe = (index: IndexSchema): boolean =>
      !index.unique || this.#keys.some(({ name }) => name === index.name) || (idsAreNew && covers(index, id?.column));
    return schema.indexes.every(isSafe);
  }

  /** So it is when no stored row can be wanted on two shards: by two keys, or as another one's descendant. */
  get #holdersMayTravelTogether(): boolean {
    const table = this.#table;
    const isTree = table.schema.foreignKeys.some(({ parent }) => parent === nodeAt(table, 0).table);
    return !this.#step.target.ignore && this.#keys.length === 1 && this.#meetOnlyAcross && !isTree;
  }

  #spells(row: NewRow, { parts }: GlobalKey, value: KeyValue): boolean {
    return isDeepStrictEqual(this.#valueOf(row, parts), value);
  }

  async #oneByOne(rows: readonly NewRow[]): Promise<Answer[]> {
    const { ignore, upsert } = this.#step.target;
    const answers: Answer[] = [];
    for (const row of rows) {
      const { holders } = await this.#findHolders([row]);
      const elsewhere = holders.get(row)?.filter(({ shard }) => shard !== row.shard) ?? [];
      const write = (): Promise<Answer[]> => this.#writeWithVisitors([row], holders);
      if (this.#onlyAdds && elsewhere[0]) answers.push(this.#skip(row, elsewhere[0].key));
      else answers.push(...(await (ignore && upsert ? ignoringDuplicate(this.#execution.shards, write) : write())));
    }
    return answers;
  }

  #writeWithVisitors(rows: readonly NewRow[], holders: Holders): Promise<Answer[]> {
    const visitors = rows.flatMap((row) =>
      (holders.get(row) ?? []).flatMap((holder) => (holder.shard === row.shard ? [] : { ...holder, to: row.shard })),
    );
    return Carrier.lend(this.#execution, async (carrier) => {
      for (const [, alike] of groupBy(visitors, ({ key, shard, to }) => `${shard} ${to} ${key.name}`)) {
        const [{ key, shard, to }] = alike;
        const values = alike.map(({ value }) => value);
        for (const condition of holding(key.parts, values)) await carrier.bring(this.#table, shard, to, condition);
      }
      const answers = await this.#write(rows, holders);
      await carrier.finish(this.#step.target.assigned);
      return answers;
    });
  }

  #skip(row: NewRow, { name, parts }: GlobalKey): Answer {
    const { shards } = this.#execution;
    const entry = this.#valueOf(row, parts).join('-');
    return skippedRow(shards, duplicateEntry(shards.sources.first.flavor, entry, this.#table.name, name));
  }

  /** Locks the rows' values. Among several rows, one may be given a holder that it only resembles. */
  async #findHolders(rows: readonly NewRow[]): Promise<{ holders: Holders; repeating: ReadonlySet<NewRow> }> {
    const holders = new Map(rows.map((row): [NewRow, Holder[]] => [row, []]));
    const repeating = new Set<NewRow>();
    for (const key of this.#keys) {
      const valued = rows.flatMap((row) => {
        const value = this.#valueOf(row, key.parts);
        return isWhole(value) ? { row, value } : [];
      });
      if (valued.length === 0) continue;
      const values = valued.map(({ value }) => value);
      const held = await this.#holdersOf(key, values);
      const marks =
        rows.length === 1
          ? ['', ...held.map(() => '')]
          : await marksOf(key, [...values, ...held.map(({ value }) => value)]);
      const byMark = new Map<string, Holder[]>();
      for (const [holder, mark] of zip(held, marks.splice(values.length)))
        byMark.set(mark, [...(byMark.get(mark) ?? []), holder]);
      const seen = new Set<string>();
      for (const [{ row }, mark] of zip(valued, marks)) {
        if (seen.has(mark)) repeating.add(row);
        seen.add(mark);
        holders.get(row)?.push(...(byMark.get(mark) ?? []));
      }
    }
    return { holders, repeating };
  }

  async #holdersOf(key: GlobalKey, values: readonly KeyValue[]): Promise<Holder[]> {
    const table = this.#table;
    const entries = key.record ? await new HiddenTables(this.#execution.shards, table.name, key).reserve(values) : [];
    if (key.ready || entries.length === values.length) {
      const shards = await shardsOfStored(
        table,
        entries.map(({ owner }) => owner),
      );
      return zip(entries, shards).map(([{ value }, shard]) => ({ key, value, shard }));
    }
    const found: Holder[] = [];
    for (const shard of table.nodes.keys()) {
      for (const condition of holding(key.parts, values)) {
        const query = { where: amongOwn(table, shard, condition), lock: 'FOR UPDATE' } as const;
        for (const { entries: own } of await readImages(this.#execution, table, shard, query))
          found.push({ key, value: own.get(key)?.value ?? [], shard });
      }
    }
    return found;
  }

  /**
   * Every row that the statement changes must have been read first. Reading by a local key locks a gap when no row is
   * there, so rows that seem new are tried without that, and taken back if they have met others after all.
   */
  async #write(rows: readonly NewRow[], holders: Holders): Promise<Answer[]> {
    if (rows.length === 0) return [];
    const [table, { upsertEffect, target }] = [this.#table, this.#step];
    const local = byShard(rows).flatMap(([shard, here]) =>
      this.#localKeys.flatMap(({ parts, hasId }) => {
        const values = here.filter((row) => !(hasId && row.generated)).map((row) => this.#valueOf(row, parts));
        return holding(
          parts,
          values.filter((value): value is Buffer[] => isWhole(value)),
        ).map((where) => ({ shard, where }));
      }),
    );
    const held = byShard(rows).flatMap(([shard, here]) =>
      this.#keys.flatMap((key) => {
        const values = here.flatMap((row) => holders.get(row) ?? []).filter((holder) => holder.key === key);
        return holding(
          key.parts,
          values.map(({ value }) => value),
        ).map((where) => ({ shard, where }));
      }),
    );
    const sources = table.key
      ? rows.map(({ shard }) => nodeAt(table, shard).source)
      : table.nodes.map(({ source }) => source);
    const undo = local.length > 0 && (await savepoint(this.#execution.shards, 'segmint_upsert', sources));

    const suspected = new Set<string>();
    for (let attempt = 1; attempt <= maxTries; attempt++) {
      const thorough = attempt > 1 || held.length > 0 || target.returning;
      const watch = new KeyWatch(this.#execution);
      const read = new Set<string>();
      for (const { shard, where } of thorough ? [...held, ...local] : held) {
        for (const { name } of await watch.before(table, shard, where, upsertEffect ?? unchanged)) read.add(name);
      }
      await expectRows(watch, table, rows, (row) => this.#valueOf(row, this.#naming), { surely: false });
      if (table.schema.hidesTriggers) this.#expectByValues(watch, rows);
      const answers = await this.#send(rows);
      const met = upsertEffect ? rowsMet(answers, target.ignore) : 0;
      const latecomers = met > 0 && met <= read.size ? await this.#latecomers(local, read, suspected) : 0;
      if (met <= read.size && latecomers === 0) {
        await watch.settle();
        return answers;
      }
      if (!undo) break;
      await undo();
      if (thorough && rows.length > 1 && latecomers === 0) return this.#oneByOne(rows);
    }
    throw new SegmintError('SEGMINT_CONFLICT', `A new row of ${table.name} met one that its values did not lead to`);
  }

  /**
   * Without gap locks, the row that was met may have come after the read, and the counts don't tell. It is then locked,
   * and still as it was among the committed rows. A suspect that the next try does not find is the transaction's own doing.
   */
  async #latecomers(places: readonly Place[], read: ReadonlySet<string>, suspected: Set<string>): Promise<number> {
    const isolation = places.length > 0 ? await this.#execution.shards.transaction?.isolation() : undefined;
    const known = suspected.size;
    for (const { shard, where } of isolation?.startsWith('READ') ? places : []) {
      for (const { name } of await readImages(this.#execution, this.#table, shard, { where, lock: undefined }))
        if (!read.has(name)) suspected.add(name);
    }
    return suspected.size - known;
  }

  /** A trigger that can't be read may give a new row another primary key, and the counts don't tell that such a row was missed. */
  #expectByValues(watch: KeyWatch, rows: readonly NewRow[]): void {
    for (const [shard, here] of byShard(rows)) {
      for (const { parts } of this.#keys) {
        const values = here
          .map((row) => this.#valueOf(row, parts))
          .filter((value): value is Buffer[] => isWhole(value));
        for (const where of holding(parts, values))
          watch.expect(this.#table, shard, amongOwn(this.#table, shard, where));
      }
    }
  }

  #valueOf(row: NewRow, parts: readonly KeyPart[]): (Buffer | null)[] {
    return parts.map((part) => this.#fieldOf(row, part));
  }
}

const unchanged: UpsertEffect = { deletes: false, columns: new Map(), isComputed: false };

/** What finds a new row on its shard. */
export function namingParts(table: DefinedTable): KeyPart[] {
  const identity = identityParts(table);
  const known = identity.filter((part) => !isSetByTrigger(table, part));
  const isEnough = known.length > 0 && known.length === identity.length;
  return isEnough || !table.key || followsParent(table) ? known : [...known, partOf(table.key.column)];
}

function isSetByTrigger({ schema }: DefinedTable, { column = '' }: KeyPart): boolean {
  return schema.setByTriggers?.includes(column.toLowerCase()) === true;
}

export async function expectRows(
  watch: KeyWatch,
  table: DefinedTable,
  rows: readonly NewRow[],
  nameOfRow: (row: NewRow) => (Buffer | null)[],
  { surely }: { surely: boolean },
): Promise<void> {
  const findsOthers = identityParts(table).some((part) => isSetByTrigger(table, part));
  for (const [shard, here] of table.globalKeys ? byShard(rows) : []) {
    const names = here.map(nameOfRow).filter((value): value is Buffer[] => isWhole(value));
    const parts = namingParts(table);
    for (const [at, condition] of (parts.length > 0 ? holding(parts, names) : ['TRUE']).entries()) {
      const where = findsOthers ? amongOwn(table, shard, condition) : condition;
      if (findsOthers) await watch.noteOthers(table, shard, where);
      watch.expect(table, shard, where, surely && at === 0 ? here.length : 0);
    }
  }
}

/** Texts that equal values share, and others seldom do. */
async function marksOf(key: GlobalKey, values: readonly KeyValue[]): Promise<string[]> {
  const isExact = key.parts.map(
    ({ collation, dataType }) => !(collation && /char|text/.test(dataType)) && !/float|double/.test(dataType),
  );
  const exactly = (value: KeyValue): string => nameOf(value.filter((_, at) => isExact[at]));
  const likenesses = await key.likenessOf(partKeysOf(key, values));
  return zip(values, likenesses).map(([value, likeness]) => likeness + exactly(value));
}

/**
 * How many stored rows were changed or deleted. A statement of several rows says so, as its second count. Under IGNORE
 * that counts the rows left out instead, and a change shows only as a row that is affected twice.
 */
function rowsMet(answers: readonly Answer[], ignore: boolean): number {
  let count = 0;
  for (const [outcome] of answers) {
    const { info = '', affectedRows = 0 } = outcome as Partial<WriteHeader>;
    const [records = 1, duplicates] = info.match(/\d+/g)?.map(Number) ?? [];
    if (duplicates === undefined) count += Math.max(affectedRows - 1, 0);
    else count += ignore ? affectedRows - (records - duplicates) : duplicates;
  }
  return count;
}
