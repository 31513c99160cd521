import { groupBy } from '../../../group-by.js';
import { sameName } from '../../../mysql/quote.js';
import { zip } from '../../../zip.js';
import type { Answer } from '../../backend/link.js';
import { isChild } from '../../catalog/family.js';
import { idColumnOf, idOf, keyOnIdAlone } from '../../catalog/id-column.js';
import { type DefinedTable, nodeAt } from '../../catalog/table.js';
import type { KeyedTable, RowChange } from '../../plan/write/write-plan.js';
import { refuse } from '../../refuse.js';
import type { Execution } from '../execution.js';
import { findHomes } from '../family/find-homes.js';
import { combine, rowsMatched } from '../header.js';
import { nameOf } from '../keys/entry.js';
import type { Shards } from '../shards.js';
import { Carrier } from './carrier.js';
import { ClaimedIds } from './claimed-ids.js';
import type { IdPlace } from './find-ids.js';
import { duplicateId, repeatedIn, rivalsOf } from './id-rivals.js';
import { conditionsFor, type FoundRow } from './keyed-rows.js';
import { shardsOfNewKeys } from './place-rows.js';
import { bringHolders, makeRoom } from './send-supplied.js';

/** A row on the shard of its new key. */
interface MovingRow extends FoundRow {
  readonly from: number;
  readonly oldId: string | undefined;
  /** Set when it changes. */
  readonly newId: string | undefined;
}

type Update = (rows: readonly FoundRow[]) => Promise<Answer[]>;

/**
 * An UPDATE that may give rows other shard keys or IDs. Each row is first carried, as it is, to the shard of its new
 * key. `update` then runs the caller's assignments there, so they meet the keys and parents that the new value has.
 */
export async function moveRows(
  keyed: KeyedTable,
  change: RowChange,
  found: readonly FoundRow[],
  execution: Execution,
  update: Update,
): Promise<Answer[]> {
  const { table } = keyed;
  const rows = await movingRows(execution.shards, table, change, found);
  const newIds = rows.flatMap(({ newId }) => newId ?? []);
  if (newIds.length === 0 && rows.every(({ from, shard }) => from === shard)) return update(rows);
  const claimed = new ClaimedIds(execution, table);
  try {
    await claimed.admit(newIds);
    const answers: Answer[] = [];
    for (const some of orderMatters(keyed, change, rows) ? rows.map((row) => [row]) : [rows])
      answers.push(
        await Carrier.lend(execution, (carrier) => moveTogether(keyed, change, some, { execution, carrier }, update)),
      );
    if (claimed.isDue) await claimed.check(execution.shards.touchedSource);
    return answers;
  } finally {
    claimed.release();
  }
}

async function movingRows(
  shards: Shards,
  table: DefinedTable,
  { keyAt, idAt, linkAt }: RowChange,
  found: readonly FoundRow[],
): Promise<MovingRow[]> {
  const column = idColumnOf(table);
  const homes =
    keyAt === undefined
      ? await shardsOfNewParents(shards, table, linkAt, found)
      : await shardsOfNewKeys(
          table,
          found.map(({ cells }) => cells[keyAt]?.value),
        );
  return zip(found, homes).map(([row, shard]) => {
    // Where NULL is no error, it is stored as 0.
    const value = idAt === undefined ? undefined : (row.cells[idAt]?.value ?? 0);
    const [id, oldId] = [value, row.cells.at(-1)?.bytes?.toString()].map((each) => column && idOf(column, each));
    return { ...row, from: row.shard, shard, newId: id === oldId ? undefined : id, oldId };
  });
}

/** A row stays where it is unless it names another parent. */
async function shardsOfNewParents(
  shards: Shards,
  table: DefinedTable,
  linkAt: RowChange['linkAt'],
  found: readonly FoundRow[],
): Promise<number[]> {
  if (!linkAt || !isChild(table)) return found.map(({ shard }) => shard);
  const links = found.map((row) => {
    const link = bytesAt(row, linkAt.after);
    return nameOf(link) === nameOf(bytesAt(row, linkAt.before)) ? [null] : link;
  });
  return zip(found, await findHomes(shards, table, links)).map(([{ shard }, home]) => home ?? shard);
}

function bytesAt({ cells }: FoundRow, places: readonly number[]): (Buffer | null)[] {
  return places.map((at) => cells[at]?.bytes ?? null);
}

/** One table changes its rows in turn. So a row may meet one that has not left yet, or one that IGNORE has left in place. */
function orderMatters(
  { table, identity }: KeyedTable,
  { ignore, keyAt, linkAt }: RowChange,
  rows: readonly MovingRow[],
): boolean {
  if (!identity.unique) return false;
  const { indexes, foreignKeys } = table.schema;
  if (ignore || foreignKeys.some(({ parent }) => parent === nodeAt(table, 0).table)) return true;
  const oldIds = new Set(rows.map(({ oldId }) => oldId));
  if (rows.some(({ newId }) => newId !== undefined && oldIds.has(newId))) return true;
  if (linkAt) {
    const left = new Set(rows.flatMap((row) => (row.from === row.shard ? [] : nameOf(bytesAt(row, linkAt.before)))));
    return rows.some((row) => left.has(nameOf(bytesAt(row, linkAt.after))));
  }
  const keyIsUnique = indexes.some(
    ({ unique, parts }) => unique && parts.some(({ column }) => sameName(column, table.shardKey)),
  );
  if (keyAt === undefined || !keyIsUnique) return false;
  const leaving = new Set(rows.flatMap(({ key, from, shard }) => (from === shard ? [] : key.toString())));
  return rows.some(({ cells }) => leaving.has(String(cells[keyAt]?.value)));
}

async function moveTogether(
  keyed: KeyedTable,
  { assigned, ignore }: RowChange,
  rows: readonly MovingRow[],
  { execution, carrier }: { execution: Execution; carrier: Carrier },
  update: Update,
): Promise<Answer> {
  const { table, identity } = keyed;
  const { shards } = execution;
  const leaving = rows.filter(({ from, shard }) => from !== shard);
  for (const [, alike] of groupBy(leaving, ({ from, shard }) => `${from} ${shard}`)) {
    const [{ from, shard }] = alike;
    for (const condition of conditionsFor(keyed, from, alike)) await carrier.bring(table, from, shard, condition);
  }

  const column = keyOnIdAlone(table) && idColumnOf(table);
  const wanted = column
    ? rows.flatMap(({ newId, shard }): IdPlace | [] => (newId === undefined ? [] : { id: newId, shard }))
    : [];
  const refuseHolder = (holder: IdPlace | undefined): void => {
    if (holder) throw duplicateId(shards, table, holder);
  };
  refuseHolder(repeatedIn(wanted));
  if (column) await makeRoom(execution, keyed, column, wanted);
  if (column && ignore)
    refuseHolder(await bringHolders(carrier, keyed, column, await rivalsOf(shards, table, wanted), wanted));

  const answer = combine(await update(rows));
  if (identity.unique && rowsMatched(answer) !== rows.length)
    refuse(`an UPDATE that moves rows of ${table.name} both by itself and by a foreign key`);
  refuseHolder((await rivalsOf(shards, table, wanted))[0]);
  await carrier.finish(assigned, { allMoved: !ignore && carrier.rowCount === leaving.length });
  return answer;
}
