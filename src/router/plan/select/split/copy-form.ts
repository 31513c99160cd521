import type { Query } from '../../../sql/ast.js';
import type { Prepared } from '../../prepared.js';
import type { CopyForm } from '../read-plan.js';
import { thresholds } from '../thresholds.js';
import { derivesCopies } from './joined-columns.js';
import { canDerive, type Care, type Relation } from './relation.js';

/** So many rows can be put in a derived table in the time that it saves for each row that is joined with it. */
const maxDerivedPerRow = 8;

/** For a relation that is sent to the shards of a table of `leadRows`. Their SELECTs would derive each row so many `times`. */
export function sentFormOf(
  { prepared, care }: { prepared: Prepared<Query>; care: Care },
  relation: Relation,
  { times, leadRows }: { times: number; leadRows: number },
): CopyForm {
  const { rows } = relation.size;
  const isCheap = rows * times <= maxDerivedPerRow * Math.max(leadRows, rows);
  return isCheap && gainsAsDerived(prepared, care, relation, rows) ? 'derived' : 'indexed';
}

/** Whether a copy of so many of its `rows` is joined faster as a derived table, and with the same result. */
export function gainsAsDerived(prepared: Prepared<Query>, care: Care, relation: Relation, rows: number): boolean {
  return rows > thresholds.fewRows && derivesCopies(prepared) && canDerive(relation, care);
}
