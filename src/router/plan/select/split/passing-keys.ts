import type { Span } from '../../../sql/ast.js';
import { isSameColumn, type Resolved } from '../../analysis.js';
import type { Block, Term } from './block.js';
import { aggregatesOnly, isAmong, type Reduction, separatesGroups } from './reduction.js';
import { isClosed } from './view.js';

/**
 * Selects, as `segmint_key`, the values of a grouped column that are left after a HAVING or a LIMIT that the shards could
 * not apply. `textOf` gives a part of the statement over the block's copy. The last step applies them again, so this is
 * undefined unless they are sure to keep the same groups both times.
 */
export function passingKeysSql(
  block: Block,
  reduction: Reduction,
  column: Resolved,
  textOf: (span: Span) => string,
): string | undefined {
  const { select, query, outputs } = block;
  const groups = block.sortTerms(select.groupBy) ?? [];
  const at = outputs.findIndex((output) => isSameColumn(block.outputTerm(output)?.column, column));
  if (at < 0 || !isAmong({ column }, groups) || select.rollup || reduction.partials.length === 0) return undefined;
  if (!isClosed(block) || (select.having && !aggregatesOnly(block.term(select.having, true)))) return undefined;
  const isCut = query?.limit && !query.with && !select.distinct && hasNoTies(block, groups);
  if (!isCut && (!select.having || reduction.having)) return undefined;
  const names = outputs.map((_, other) => (other === at ? 'segmint_key' : `segmint_${other}`));
  const rows = textOf(isCut ? query : select);
  return `WITH segmint_groups (${names.join(', ')}) AS (${rows}) SELECT DISTINCT segmint_key FROM segmint_groups`;
}

function hasNoTies(block: Block, groups: readonly Term[]): boolean {
  const order = block.sortTerms(block.query?.orderBy ?? []) ?? [];
  return separatesGroups(order, groups) && order.every((term) => isAmong(term, groups) || aggregatesOnly(term));
}
