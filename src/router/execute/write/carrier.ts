import { bundles } from '../../../bundles.js';
import { invariant, SegmintError } from '../../../errors.js';
import { groupBy } from '../../../group-by.js';
import { asCarrying, hostingSetting, unguardedTrigger } from '../../../mysql/carrying.js';
import { quoteName, quoteValue, sameName } from '../../../mysql/quote.js';
import { hasExpressions } from '../../../mysql/routers-zone.js';
import { identityOf, matching } from '../../../mysql/row-identity.js';
import { columnOf, type ColumnSchema } from '../../../mysql/schema.js';
import { literalOf } from '../../../mysql/values/codec.js';
import { selectingUnrounded, unroundedTest } from '../../../mysql/values/floats.js';
import { codecOf } from '../../../mysql/values/index.js';
import { storingLiteral } from '../../../mysql/values/storing.js';
import { zip } from '../../../zip.js';
import { type Child, childrenOf, followsParent, isChild, keyToParent } from '../../catalog/family.js';
import { idColumnOf, idOf } from '../../catalog/id-column.js';
import { columnsBehind } from '../../catalog/key-definition.js';
import { type DefinedTable, isDefined, nodeAt } from '../../catalog/table.js';
import type { Write } from '../../plan/command.js';
import { refuse } from '../../refuse.js';
import type { Execution } from '../execution.js';
import { findHomes, mayHaveOrphans } from '../family/find-homes.js';
import { moveEntries } from '../family/move-entries.js';
import type { WriteHeader } from '../header.js';
import { identityParts } from '../keys/row-images.js';
import { checkChildren, checkColumns } from './check-definitions.js';
import type { IdPlace } from './find-ids.js';
import { rivalsOf } from './id-rivals.js';
import { repeatedInstants } from './repeated-instants.js';
import { shardsOfStored, storedKeySql } from './stored-keys.js';
import { withinLimits } from './within-limits.js';

/** A row as it is stored: its shard key as `storedKeySql` gives it, and each column as its codec reads it. */
interface Image {
  readonly key: Buffer;
  readonly values: readonly (Buffer | null)[];
}

/** Rows that have been carried to a shard where they don't belong. */
interface Visit {
  readonly table: DefinedTable;
  readonly shard: number;
  readonly images: readonly Image[];
  /** Set for the rows of a table with a `parent` that have come along with their parent rows. */
  readonly follows?: boolean;
}

/** Rows, by the shard that they go to. */
type Arrivals = readonly (readonly [number, readonly Image[]])[];

const statementLength = 2 ** 20;
const rowsPerCondition = 1000;

/**
 * Lets one shard run a statement that concerns rows of others, so that MySQL itself finds duplicates, follows foreign
 * keys, fires triggers and counts. The rows are carried there unchanged, with their descendants. Afterwards, those
 * whose shard key the statement has left as it was are carried home. Use it inside `atomically`.
 */
export class Carrier {
  readonly #execution: Execution;
  readonly #visits: Visit[] = [];

  /** Gives `work` a carrier. If it fails, the transaction may go on, with no visitors. */
  static async lend<T>(execution: Execution, work: (carrier: Carrier) => Promise<T>): Promise<T> {
    const carrier = new Carrier(execution);
    try {
      return await work(carrier);
    } catch (error) {
      await carrier.#setHosting(false).catch(() => {});
      throw error;
    }
  }

  private constructor(execution: Execution) {
    this.#execution = execution;
  }

  /** Carries the rows that meet a condition, in which the table has its physical name. Gives their number. */
  async bring(table: DefinedTable, from: number, to: number, condition: string, follows = false): Promise<number> {
    const images = await this.#read(table, from, condition);
    if (images.length === 0) return 0;
    const { shards } = this.#execution;
    if (table.schema.hidesTriggers)
      refuse(`moving a row of ${table.name} without the TRIGGER right, which shows whether that would fire a trigger`);
    const origin = nodeAt(table, from);
    const [trigger] = await Promise.all([
      unguardedTrigger(shards.sources.get(origin.source), origin.table),
      checkColumns(shards, table, from),
      checkChildren(shards, table, from),
    ]);
    if (trigger)
      refuse(`moving a row of ${table.name}, which would fire ${trigger}; create that trigger through a router`);
    if (table.reshard) await this.#makeRoom(table, to, images);
    await this.#move(table, from, condition, [[to, images]]);
    await checkColumns(shards, table, to);
    this.#visits.push({ table, shard: to, images, follows });
    await this.#setHosting(true, [nodeAt(table, to).source]);
    for (const child of shards.layout.tables.values()) {
      if (!isDefined(child) || !child.key) continue;
      if (nodeAt(child, 0).source !== nodeAt(table, 0).source) continue;
      const link = isChild(child) && child.parent === table.name ? child.link : undefined;
      const followed = link && keyToParent(child.schema, table);
      const keys = child.schema.foreignKeys.filter((key) => key.parent === nodeAt(table, 0).table && key !== followed);
      for (const key of link ? [link, ...keys] : keys) {
        const { columns, parentColumns } = key;
        for (const referring of conditionsOn({ table: child, shard: from, images }, columns, table, parentColumns))
          await this.bring(child, from, to, referring, key === link);
      }
    }
    return images.length;
  }

  /** The same for the rows with a shard key, which is as `storedKeySql` gives it. */
  bringKey(table: DefinedTable, from: number, to: number, key: Buffer): Promise<number> {
    const value = quoteValue(table.key?.type.family === 'binary' ? key : key.toString());
    return this.bring(table, from, to, `${quoteName(keyNameOf(table))} = ${value}`);
  }

  /** The rows that have been carried, descendants included. */
  get rowCount(): number {
    return this.#visits.reduce((sum, { images }) => sum + images.length, 0);
  }

  /** After a statement that may have changed the columns `assigned`. With `allMoved`, every row has its new key. */
  async finish(assigned: readonly string[], { allMoved = false } = {}): Promise<void> {
    // Whoever supplies a moving row's ID might look on its new shard too early, and on its old one too late.
    for (const [table, visits] of groupBy(this.#visits, (visit) => visit.table))
      await rivalsOf(this.#execution.shards, table, visits.flatMap(idsIn));
    await (allMoved ? this.#setHosting(false) : this.sendHome(assigned));
  }

  async sendHome(assigned: readonly string[]): Promise<void> {
    await this.#setHosting(false);
    for (const visit of this.#visits) {
      const { table, shard } = visit;
      if (isChild(table)) await this.#returnToParents(table, visit);
      if (followsParent(table)) continue;
      // The shard key alone finds them all, but it may have no index.
      const names = new Set([...steadyColumns(table, assigned), keyNameOf(table)]);
      for (const condition of conditionsOn(visit, [...names])) {
        const strays = await this.#read(table, shard, condition);
        const homes = await shardsOfStored(
          table,
          strays.map(({ key }) => key),
        );
        await this.#leave(table, shard, condition, byHome(strays, homes));
      }
    }
  }

  /** Those that the statement has given another parent are where they belong. */
  async #returnToParents(table: Child, visit: Visit): Promise<void> {
    const { shards } = this.#execution;
    const { shard, follows } = visit;
    // They leave when their parent does, unless it has got another key and not passed that on.
    if (follows && !mayHaveOrphans(shards, table)) return;
    const { columns } = table.link;
    for (const condition of conditionsOn(visit, columns)) {
      const strays = await this.#read(table, shard, condition);
      const links = strays.map(({ values }) => placesOf(table, columns).map((at) => values[at] ?? null));
      const homes = (await findHomes(shards, table, links, shard)).map((home) => home ?? shard);
      for (const [home, images] of byHome(strays, homes))
        for (const own of home === shard ? [] : conditionsOn({ table, shard, images }, columns))
          await this.#leave(table, shard, own, [[home, await this.#read(table, shard, own)]]);
    }
  }

  /** Moves rows for good, with those that live with them. */
  async #leave(table: DefinedTable, from: number, condition: string, arrivals: Arrivals): Promise<void> {
    if (arrivals.every(([, images]) => images.length === 0)) return;
    await this.#move(table, from, condition, arrivals);
    for (const child of childrenOf(this.#execution.shards.layout.tables, table)) {
      const { columns, parentColumns } = child.link;
      for (const [home, images] of arrivals.filter(([home]) => home !== from)) {
        for (const referring of conditionsOn({ table: child, shard: from, images }, columns, table, parentColumns))
          await this.#leave(child, from, referring, [[home, await this.#read(child, from, referring)]]);
      }
    }
  }

  /** A trigger that uses its row's neighbours would not find them there, and a reshard's would take the row for a leftover. */
  async #setHosting(
    isHosting: boolean,
    sources = this.#visits.map(({ table, shard }) => nodeAt(table, shard).source),
  ): Promise<void> {
    for (const source of new Set(sources))
      await this.#execution.shards.transaction?.set(source, hostingSetting(isHosting));
  }

  async #read(table: DefinedTable, shard: number, condition: string): Promise<Image[]> {
    const { shards, limits } = this.#execution;
    const node = nodeAt(table, shard);
    const items = table.schema.columns.map((column) => codecOf(column).select(quoteName(column.name)));
    const sql = `SELECT ${storedKeySql(table)}, ${items.join(', ')} FROM ${quoteName(node.table)} WHERE ${condition}`;
    const rows = await withinLimits(limits, async (options, maxRows) => {
      const command = { source: node.source, nodes: [node], sql: `${sql} LIMIT ${maxRows} FOR UPDATE` };
      return (await shards.read<(Buffer | null)[][]>(command, options))[0];
    });
    return rows.map(([key, ...values]) => {
      invariant(key, 'a stored row has a shard key');
      return { key, values };
    });
  }

  async #move(table: DefinedTable, from: number, condition: string, arrivals: Arrivals): Promise<void> {
    for (const [to] of followsParent(table) ? arrivals : [])
      await moveEntries(this.#execution, table, from, to, condition);
    const insertions: Write[] = [];
    for (const [shard, images] of arrivals) insertions.push(...(await this.#insertions({ table, shard, images })));
    const deletion = carrying(this.#execution, table, from, (name) => `DELETE FROM ${name} WHERE ${condition}`);
    const [deleted] = await this.#execution.shards.write([deletion, ...insertions]);
    for (const [shard] of arrivals)
      await this.#execution.shards.transaction?.noteArrival(nodeAt(table, shard).source, table.name);
    // Under READ COMMITTED, another row may have come to meet the condition.
    if ((deleted?.[0] as WriteHeader).affectedRows !== arrivals.reduce((sum, [, images]) => sum + images.length, 0))
      throw new SegmintError(
        'SEGMINT_CONFLICT',
        `Rows of ${table.name} changed while they were being moved; try again`,
      );
  }

  async #makeRoom(table: DefinedTable, shard: number, images: readonly Image[]): Promise<void> {
    // Rows that are here on a visit look just like leftovers.
    const visiting = this.#visits.filter((visit) => visit.table === table && visit.shard === shard);
    const known = new Set(visiting.flatMap((visit) => visit.images.map(({ key }) => key.toString('hex'))));
    const byKey = { table, shard, images: images.filter(({ key }) => !known.has(key.toString('hex'))) };
    const byId = table.id ? conditionsOn({ table, shard, images }, [table.id.column]) : [];
    await removeLeftovers(this.#execution, table, shard, [...conditionsOn(byKey, [keyNameOf(table)]), ...byId]);
  }

  /** They run in the session's time zone, since the server works out an expression such as DATE(ts) in the writer's. */
  async #insertions({ table, shard, images }: Visit): Promise<Write[]> {
    const { shards } = this.#execution;
    const { flavor } = shards.sources.first;
    const columns = table.schema.columns.flatMap((column, at) =>
      column.generated ? [] : { column, at, codec: codecOf(column) },
    );
    const localTimesIn = (dataType: string): Buffer[] =>
      columns
        .filter(({ column }) => column.dataType === dataType)
        .flatMap(({ codec, at }) =>
          images
            .flatMap(({ values }) => values[at] ?? [])
            .filter((bytes) => codec.needs(bytes, flavor).includes('time_zone')),
        );
    const timestamps = localTimesIn('timestamp');
    const instants = await repeatedInstants(timestamps, shards);
    // A document may hold a time that the session's zone skips. Writing it there is an error.
    const inUtc = timestamps.length === 0 && !hasExpressions(table.schema) && localTimesIn('json').length > 0;
    const writers = columns.map(({ column, codec, at }) => {
      const instant = column.dataType === 'timestamp' && storingLiteral(column, flavor, instants);
      const isUnrounded = unroundedTest(column);
      return ({ values: { [at]: bytes = null } }: Image): { sql: string; from?: string } => {
        const exact =
          bytes &&
          isUnrounded?.(bytes) &&
          (selectingUnrounded(column, bytes, at, flavor) ?? checkMayRound(table, column));
        return exact || { sql: instant ? instant(bytes) : literalOf(codec, bytes, flavor) };
      };
    });
    const [rows, selects]: [string[], string[]] = [[], []];
    for (const image of images) {
      const cells = writers.map((write) => write(image));
      const [list, from] = [cells.map(({ sql }) => sql).join(), cells.flatMap((cell) => cell.from ?? []).join()];
      if (from) selects.push(`SELECT ${list} FROM ${from}`);
      else rows.push(`(${list})`);
    }
    const names = columns.map(({ column }) => quoteName(column.name));
    return [...bundles(rows, (row) => row.length, statementLength).map((some) => `VALUES ${some}`), ...selects].map(
      (body) => carrying(this.#execution, table, shard, (name) => `INSERT INTO ${name} (${names}) ${body}`, inUtc),
    );
  }
}

/** A row's entries would no longer find it if a value that they depend on were rounded on the way. */
function checkMayRound(table: DefinedTable, column: ColumnSchema): undefined {
  const parts = table.globalKeys?.flatMap((key) => [...key.parts, ...(key.unique ? [] : identityParts(table))]) ?? [];
  if (columnsBehind(table.schema, parts).includes(column))
    refuse(`moving a row whose ${table.name}.${column.name} has more decimals than its column; ROUND it`);
}

/** Between a reshard's finish and its cleanup, a kept table still has old images of the rows that left it. */
export async function removeLeftovers(
  execution: Execution,
  table: DefinedTable,
  shard: number,
  conditions: readonly string[],
): Promise<void> {
  const { ownRows } = nodeAt(table, shard);
  if (!ownRows || conditions.length === 0) return;
  const deletion = (condition: string): Write =>
    carrying(execution, table, shard, (name) => `DELETE FROM ${name} WHERE (${condition}) AND NOT (${ownRows(name)})`);
  await execution.shards.write(conditions.map(deletion));
}

/** A write that callers' triggers and foreign keys take no notice of. */
function carrying(
  { shards }: Execution,
  table: DefinedTable,
  shard: number,
  sqlOn: (quotedTable: string) => string,
  inUtc = false,
): Write {
  const node = nodeAt(table, shard);
  const sql = asCarrying(shards.sources.first.flavor, sqlOn(quoteName(node.table)), { inUtc });
  return { source: node.source, nodes: [node], sql, changes: [{ table, shard }] };
}

function byHome(images: readonly Image[], homes: readonly number[]): Arrivals {
  return Array.from(
    groupBy(zip(images, homes), ([, home]) => home),
    ([home, rows]) => [home, rows.map(([image]) => image)],
  );
}

function placesOf({ schema }: DefinedTable, names: readonly string[]): number[] {
  return names.map((name) => schema.columns.findIndex((column) => sameName(column.name, name)));
}

function idsIn({ table, shard, images }: Visit): IdPlace[] {
  const column = idColumnOf(table);
  if (!column) return [];
  const at = table.schema.columns.indexOf(column.column);
  return images.flatMap(({ values }) => {
    const id = idOf(column, values[at]?.toString());
    return id === undefined ? [] : { id, shard };
  });
}

/** The columns of a table's identity that a statement is sure to have left as they were. */
function steadyColumns({ schema }: DefinedTable, assigned: readonly string[]): string[] {
  const { unique, columns } = identityOf(schema);
  if (!unique || schema.hasTriggers) return [];
  const changing = [...assigned, ...schema.foreignKeys.flatMap((key) => (key.rewrites ? key.columns : []))];
  return columns
    .filter(
      ({ name, generated, stampedOnUpdate }) =>
        !generated && !stampedOnUpdate && !changing.some((each) => sameName(each, name)),
    )
    .map(({ name }) => name);
}

function keyNameOf({ key }: DefinedTable): string {
  invariant(key, 'only rows of split tables are carried');
  return key.column.name;
}

/** Conditions for the rows of a shard whose columns `names` hold what the images, of `model`, have in `modelNames`. */
function conditionsOn(
  { table, shard, images }: Visit,
  names: readonly string[],
  model = table,
  modelNames = names,
): string[] {
  const columns = names.flatMap((name): ColumnSchema | [] => columnOf(table.schema, name) ?? []);
  const places = placesOf(model, modelNames);
  const rows = new Map<string, Buffer[]>();
  for (const { values } of images) {
    const row = places.flatMap((at) => values[at] ?? []);
    if (row.length === places.length) rows.set(row.map((bytes) => bytes.toString('hex')).join(), row);
  }
  const qualifier = quoteName(nodeAt(table, shard).table);
  return bundles(rows.values(), () => 1, rowsPerCondition).map((some) =>
    matching({ unique: true, columns }, qualifier, some),
  );
}
