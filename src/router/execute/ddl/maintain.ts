import { quoteName } from '../../../mysql/quote.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import type { Sources } from '../../backend/sources.js';
import type { TableStatement } from '../../plan/ddl/shard-edits.js';
import { combine } from '../header.js';
import { namingShards } from '../naming-shards.js';

/** ANALYZE, CHECK and OPTIMIZE change no definition, so each shard has them in turn. */
export async function maintainShards(
  sources: Sources,
  { bound, ddl, layout }: TableStatement,
  options: RowOptions | undefined,
): Promise<Answer> {
  const list = { start: ddl.tables[0].start, end: Math.max(...ddl.tables.map(({ end }) => end)) };
  const answers: Answer[] = [];
  for (const { name } of ddl.tables) {
    for (const node of (await layout.table(name.value)).nodes) {
      const sql = bound.text(bound.statement.root, [{ ...list, text: quoteName(node.table) }]);
      const sent = sources.get(node.source).query(sql, options);
      answers.push(await sent.catch((error) => Promise.reject(namingShards(error, [node]))));
    }
  }
  return combine(answers);
}
