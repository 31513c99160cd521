import type { Span } from '../../../sql/ast.js';
import { isSameColumn, type Resolved } from '../../analysis.js';
import type { Block, Term } from './block.js';
import { aggregatesOnly, isAmong, type Reduction, separatesGroups, uniqueKeyOf } from './reduction.js';
import { isClosed } from './view.js';

/**
 * Selects, as `segmint_key`, the values of a column that are left after a HAVING or a LIMIT that the shards could
 * not apply. `textOf` gives a part of the statement over the block's copy. The last step applies them again, so this is
 * undefined unless they are sure to keep the same rows both times.
 */
export function passingKeysSql(
  block: Block,
  reduction: Reduction,
  column: Resolved,
  textOf: (span: Span) => string,
): string | undefined {
  const { outputs } = block;
  const at = outputs.findIndex((output) => isSameColumn(block.outputTerm(output)?.column, column));
  if (at < 0 || !isClosed(block)) return undefined;
  const passing = block.isPlain ? firstRowsOf(block, reduction) : passingGroupsOf(block, reduction, column);
  if (!passing) return undefined;
  const names = outputs.map((_, other) => (other === at ? 'segmint_key' : `segmint_${other}`));
  const rows = textOf(passing);
  return `WITH segmint_groups (${names.join(', ')}) AS (${rows}) SELECT DISTINCT segmint_key FROM segmint_groups`;
}

/** Its query, if that is sorted by columns that tell any two rows apart. */
function firstRowsOf(block: Block, { top }: Reduction): Span | undefined {
  const { query, tables, order = [] } = block;
  const keys = tables.map(uniqueKeyOf);
  const isTotal = keys.every((key) => key[0] && separatesGroups(order, key)) && order.every(({ column }) => column);
  return top && isTotal && query?.limit && !query.with ? query : undefined;
}

function passingGroupsOf(block: Block, reduction: Reduction, column: Resolved): Span | undefined {
  const { select, query } = block;
  const groups = block.sortTerms(select.groupBy) ?? [];
  if (!isAmong({ column }, groups) || select.rollup || reduction.partials.length === 0) return undefined;
  if (select.having && !aggregatesOnly(block.term(select.having, true))) return undefined;
  if (query?.limit && !query.with && !select.distinct && hasNoTies(block, groups)) return query;
  return select.having && !reduction.having ? select : undefined;
}

function hasNoTies(block: Block, groups: readonly Term[]): boolean {
  const order = block.sortTerms(block.query?.orderBy ?? []) ?? [];
  return separatesGroups(order, groups) && order.every((term) => isAmong(term, groups) || aggregatesOnly(term));
}
