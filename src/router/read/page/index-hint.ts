import { quoteName, sameName } from '../../../mysql/quote.js';
import type { Edit } from '../../sql/splice.js';
import type { Block } from '../split/block.js';

/**
 * Names the index that has a whole table in the page's order. When most of a shard lies past the cursor, MariaDB would
 * rather sort it all.
 */
export function indexHint(block: Block): Edit | undefined {
  const [ref, joined] = block.tables;
  const terms = block.sortTerms(block.query!.orderBy)!;
  if (joined || block.select.where || ref!.node.hints || terms.length === 0) return undefined;
  const { indexes, primaryKey } = ref!.table.schema!;
  const index = indexes.find(({ parts }) => {
    const names = [...parts.map(({ column, prefix }) => (prefix ? '' : column)), ...primaryKey.map(({ name }) => name)];
    const follows = terms.every(
      ({ column, descending }, at) => sameName(column?.column.name, names[at]) && descending === terms[0]!.descending,
    );
    return follows && parts.length <= terms.length;
  });
  return index && { start: ref!.node.end, end: ref!.node.end, text: ` FORCE INDEX (${quoteName(index.name)})` };
}
