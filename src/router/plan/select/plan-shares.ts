import { sameName } from '../../../mysql/quote.js';
import { isPortable } from '../../sql/portable.js';
import { mergeRead, type Merging, mergingOf } from './plan-merge.js';
import { hiddenPrefix, type MergeRead, type ReadOptions, type Shares } from './read-plan.js';
import { schemaOf } from './split/from-clause.js';
import { boundsOf } from './split/reduction.js';
import type { Split } from './split/splitter.js';
import { thresholds } from './thresholds.js';

/** The router holds the rows that an OFFSET skips too. */
const maxRows = 100_000;
/** A second plan writes the statement out for each shard once more. */
const maxCharacters = 2 ** 22;
const branchColumn = `${hiddenPrefix}branch`;

/**
 * Any one shard could hold all of a LIMIT's rows, but they are mostly spread. Undefined unless it would spare much work
 * to ask each shard for little more than an even share. `splitFor` takes the same call apart under other options.
 */
export function planShares(
  { bound, top, relations: [relation, other], splitter }: Split,
  options: ReadOptions,
  splitFor: (options: ReadOptions) => Split,
): Shares | undefined {
  if (!options.showsFields || options.use || options.noSnapshot) return undefined;
  const sorted = top?.mergeTerms?.[0]?.term.column;
  if (!sorted || !top.block.isPlain || !relation?.limited || other || relation.locks) return undefined;
  const { root } = splitter.prepared.statement;
  const { start = 0, end = Infinity } = boundsOf(bound, root.limit) ?? {};
  const branches = relation.branches.length;
  if (branches * bound.statement.sql.length > maxCharacters) return undefined;
  const rowsPerBranch = thresholds.shareFor(end / branches);
  if (end > maxRows || (end - rowsPerBranch) * branches < thresholds.leastRowsSpared) return undefined;
  // Without an index each shard sorts all of its rows anyway, and a second try would double that.
  const isIndexed = schemaOf(sorted.ref).indexes.some(({ parts }) =>
    parts.some(({ column }) => sameName(column, sorted.column.name)),
  );
  if (!isIndexed || !isPortable(root)) return undefined;
  const short = { ...options, rowsPerBranch };
  const merging = mergingOf(splitFor(short), short);
  return merging && { merge: shortMerge(merging, rowsPerBranch), rowsPerBranch, start };
}

/** Each row tells its branch, and none is skipped, so that the reader can see when a branch has given all of its share. */
function shortMerge(merging: Merging, rowsPerBranch: number): MergeRead {
  const merge = mergeRead(merging, {
    columns: [branchColumn],
    itemsOf: (branch) => `, ${merging.relation.branches.indexOf(branch)} AS ${branchColumn} `,
    limit: ` LIMIT ${rowsPerBranch} `,
  });
  return { ...merge, start: 0 };
}
