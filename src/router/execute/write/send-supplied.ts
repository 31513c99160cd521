import { groupBy } from '../../../group-by.js';
import { sameName } from '../../../mysql/quote.js';
import type { Answer } from '../../backend/link.js';
import { placingColumns } from '../../catalog/family.js';
import { type IdColumn, keyOnIdAlone } from '../../catalog/id-column.js';
import { covers } from '../../catalog/key-definition.js';
import type { InsertTarget } from '../../plan/write/insert-target.js';
import type { Execution } from '../execution.js';
import { combineInserts } from '../header.js';
import { ignoringDuplicate } from '../keys/savepoint.js';
import { Carrier, removeLeftovers } from './carrier.js';
import { hasOneOf, type IdPlace } from './find-ids.js';
import { duplicateId, failAsDeadlock, givingWay, repeatedIn, rivalsOf } from './id-rivals.js';
import type { NewRow } from './new-row.js';

/** Sends rows whose IDs another shard may hold. Generated ones count only if they are `doubtful`. */
export function sendSupplied(
  target: InsertTarget,
  all: readonly NewRow[],
  { execution, doubtful }: { execution: Execution; doubtful: boolean },
  send: (rows: readonly NewRow[]) => Promise<Answer>,
): Promise<Answer> {
  const { table, id: column, ignore, replace, upsert } = target;
  const { shards } = execution;
  if (!column || !keyOnIdAlone(table)) return send(all);
  const meetsRows = ignore || replace || upsert;
  const placesOf = (rows: readonly NewRow[]): IdPlace[] =>
    rows.flatMap(({ id, shard, generated }) => (id === undefined || (generated && !doubtful) ? [] : { id, shard }));
  const repeated = repeatedIn(placesOf(all));
  if (repeated && !meetsRows) return Promise.reject(duplicateId(shards, table, repeated));

  // By a key across shards, a row may meet and move the very row whose ID a later one has.
  const meetsByKey = (replace || upsert) && table.globalKeys?.some(({ unique }) => unique) === true;
  const [setsId, setsKey] = [[column.column.name], placingColumns(table)].map(
    (names) => meetsByKey && names.some((name) => target.assigned.some((each) => sameName(each, name))),
  );
  // By any other key, a row may have to meet one that has been carried away for its ID.
  const hasOtherKey = table.schema.indexes.some((index) => index.unique && !covers(index, column.column.name));
  const goesAlone = async (): Promise<boolean> =>
    meetsRows &&
    hasOtherKey &&
    all.length > 1 &&
    (setsId || setsKey || (await rivalsOf(shards, table, placesOf(all))).length > 0);

  return givingWay(shards, meetsRows, async (givesWay, looksFirst) => {
    const answers: Answer[] = [];
    for (const rows of (await goesAlone()) ? all.map((row) => [row]) : repeated ? withoutRepeats(all) : [all]) {
      const own = placesOf(rows);
      const write = (): Promise<Answer[]> =>
        Carrier.lend(execution, async (carrier) => {
          await makeRoom(execution, target, column, own);
          const holders = looksFirst ? await rivalsOf(shards, table, own) : [];
          if (holders[0] && !meetsRows) throw duplicateId(shards, table, holders[0]);
          const unmet = await bringHolders(carrier, target, column, holders, own);
          if (unmet) throw duplicateId(shards, table, unmet);
          const answer = await send(rows);
          // Such a row may also have taken the ID home to its own shard. Then only a second holder is a rival.
          const mayBeHome = rows.length === 1 && (setsId ? !setsKey || ignore : meetsByKey && table.schema.hasTriggers);
          const places = mayBeHome ? (await rivalsOf(shards, table, own)).slice(0, 1) : own;
          const [rival] = await rivalsOf(shards, table, places, places === own ? givesWay : 'never');
          if (rival) await (meetsRows ? failAsDeadlock(shards) : Promise.reject(duplicateId(shards, table, rival)));
          await carrier.sendHome(target.assigned);
          return [answer];
        });
      // A visiting row that was changed may collide only once it is home.
      const mayBeSkipped = ignore && upsert && hasOtherKey && rows.length === 1;
      answers.push(...(await (mayBeSkipped ? ignoringDuplicate(shards, write, { name: 'segmint_visit' }) : write())));
    }
    return combineInserts(answers, all.length);
  });
}

/** Carries each holder of an ID to where the ID is wanted. Gives one that spells its ID otherwise, and so has no place. */
export async function bringHolders(
  carrier: Carrier,
  { table }: Pick<InsertTarget, 'table'>,
  column: IdColumn,
  holders: readonly IdPlace[],
  wanted: readonly IdPlace[],
): Promise<IdPlace | undefined> {
  const shardOf = new Map(wanted.map(({ id, shard }) => [id, shard]));
  for (const [, alike] of groupBy(holders, ({ id, shard }) => `${shard} ${shardOf.get(id)}`)) {
    const to = shardOf.get(alike[0].id);
    if (to === undefined) return alike[0];
    await carrier.bring(
      table,
      alike[0].shard,
      to,
      hasOneOf(
        column,
        alike.map(({ id }) => id),
      ),
    );
  }
  return undefined;
}

/** The old image of a row that a reshard has moved away must not be taken for the holder of its ID. */
export async function makeRoom(
  execution: Execution,
  { table }: Pick<InsertTarget, 'table'>,
  column: IdColumn,
  wanted: readonly IdPlace[],
): Promise<void> {
  for (const [shard, here] of table.reshard ? groupBy(wanted, ({ shard }) => shard) : [])
    await removeLeftovers(execution, table, shard, [
      hasOneOf(
        column,
        here.map(({ id }) => id),
      ),
    ]);
}

/** Cuts the rows, in their order, wherever an ID comes again for another shard. */
function withoutRepeats(rows: readonly NewRow[]): NewRow[][] {
  const runs: NewRow[][] = [];
  let run: NewRow[] | undefined;
  const shardOf = new Map<string | undefined, number>();
  for (const row of rows) {
    if (!run || (shardOf.get(row.id) ?? row.shard) !== row.shard) {
      runs.push((run = []));
      shardOf.clear();
    }
    run.push(row);
    shardOf.set(row.id, row.shard);
  }
  return runs;
}
