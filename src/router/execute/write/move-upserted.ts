import { invariant } from '../../../errors.js';
import { noteSql, warningsOfNote } from '../../../mysql/carrying.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import type { Answer } from '../../backend/link.js';
import { idColumnOf, idOf } from '../../catalog/id-column.js';
import { type DefinedTable, drawsIds, nodeAt } from '../../catalog/table.js';
import { slotText, withSlots } from '../../plan/slots.js';
import type { Template } from '../../plan/write/template.js';
import type { InsertStep } from '../../plan/write/write-plan.js';
import { refuse } from '../../refuse.js';
import type { Execution } from '../execution.js';
import { addWarnings, combineInserts } from '../header.js';
import { Carrier } from './carrier.js';
import { spellingsMayClash } from './check-spellings.js';
import type { ClaimedIds } from './claimed-ids.js';
import { duplicateId, rivalsOf } from './id-rivals.js';
import type { NewRow } from './new-row.js';
import { keysBelongIn } from './place-rows.js';
import { shardsOfStored, storedKeySql } from './stored-keys.js';
import { takeNote } from './take-note.js';
import { keyName } from './work-out-keys.js';

/** Whether ON DUPLICATE KEY UPDATE may give a row another shard than the new row's, or another ID. */
export async function mayMove(
  { target: { table, id }, newKeys, newIds }: InsertStep,
  rows: readonly NewRow[],
): Promise<boolean> {
  if (id && newIds.some((value) => rows.some((row) => row.id !== idOf(id, value)))) return true;
  return !(await keysBelongIn(
    newKeys,
    rows.map(({ shard }) => ({ table, shard })),
  ));
}

/**
 * Only the shard knows which row an upsert meets. So the rows go one by one, with a last assignment that notes the
 * changed row's shard key and ID, and that row is then carried to where it belongs.
 */
export function moveUpserted(
  step: InsertStep,
  rows: readonly NewRow[],
  { execution, ids }: { execution: Execution; ids: ClaimedIds },
  send: (step: InsertStep, rows: readonly NewRow[]) => Promise<Answer>,
): Promise<Answer> {
  const { table, ignore, assigned } = step.target;
  const { shards } = execution;
  const what = `changing the shard key or ID of ${table.name} in an upsert`;
  if (ignore) refuse(`${what} with IGNORE, other than to the new row's`);
  if (spellingsMayClash(table)) refuse(`changing ${keyName(table)}, which java-string places by its spelling`);
  invariant(step.tailParts, 'it assigns to the shard key or the ID');
  const [before, after] = step.tailParts;
  const noteTemplate: Template = withSlots(`, ${noteAssignment(table)}`);
  const noting = { ...step, tail: [...before, ...noteTemplate, ...after] };
  const hasSplitParent = table.schema.foreignKeys.some(({ columns }) => columns.includes(table.key?.column.name ?? ''));
  return shards.atomically(async () => {
    const answers: Answer[] = [];
    for (const row of rows) {
      const { source } = nodeAt(table, row.shard);
      await takeNote(shards, source, 'moved');
      const answer = await send(noting, [row]).catch((error) =>
        // The parent may be on the shard that the row would go to.
        hasSplitParent && isMysqlError(error, 'ER_NO_REFERENCED_ROW_2')
          ? refuse(`${what} that has a parent, other than to the new row's`)
          : Promise.reject(error),
      );
      answers.push(addWarnings(answer, -warningsOfNote(shards.sources.first.flavor)));
      const note = await takeNote(shards, source, 'moved');
      if (!note) continue;
      const [hex = '', ...idParts] = note.split(',');
      if (hex === 'NULL') refuse(`NULL as ${keyName(table)}`);
      const [home = 0] = await shardsOfStored(table, [Buffer.from(hex, 'hex')]);
      await Carrier.lend(execution, async (carrier) => {
        if (home !== row.shard) await carrier.bringKey(table, row.shard, home, Buffer.from(hex, 'hex'));
        const column = step.newIds.length > 0 ? idColumnOf(table) : undefined;
        const id = column && idOf(column, idParts.join());
        if (id !== undefined) {
          await ids.admit([id]);
          const [rival] = await rivalsOf(shards, table, [{ id, shard: home }]);
          if (rival) throw duplicateId(shards, table, rival);
        }
        await carrier.finish(assigned, { allMoved: true });
      });
    }
    return combineInserts(answers, rows.length);
  });
}

function noteAssignment(table: DefinedTable): string {
  const qualifier = `${slotText({ slot: 'table' })}.`;
  const id = drawsIds(table) && table.id ? qualifier + quoteName(table.id.column) : "''";
  const key = table.key ? `IFNULL(HEX(${storedKeySql(table, qualifier)}), 'NULL')` : "''";
  const column = table.key ? qualifier + quoteName(table.key.column.name) : id;
  return `${column} = IF(LENGTH(${noteSql('moved', `CONCAT_WS(',', ${key}, ${id})`)}), ${column}, ${column})`;
}
