import { joinsDerivedFaster } from '../../../../mysql/temporary-tables.js';
import { fitsLiteralTable } from '../../../../mysql/values/literal-table.js';
import type { Query } from '../../../sql/ast.js';
import type { Prepared } from '../../prepared.js';
import type { CopyForm, ReadOptions } from '../read-plan.js';
import { thresholds } from '../thresholds.js';
import { canDerive, type Care, type Relation } from './relation.js';

/** So many rows can be put in a derived table in the time that it saves for each row that is joined with it. */
const maxDerivedPerRow = 8;

/** A guess at the text that a value takes as a literal. */
const usualLiteralBytes = 10;

/** Sending takes a second query to a source, and a stream in a transaction can't be planned again. */
export function canSend({ inTransaction, noSnapshot, sendsNothing, use }: ReadOptions): boolean {
  return !noSnapshot && !sendsNothing && !(inTransaction && use);
}

/**
 * For a relation that is sent to the shards of a table of `leadRows`, whose SELECTs would derive each row so many `times`.
 * Undefined if it can't be sent.
 */
export function sentFormOf(
  { prepared, care, options }: { prepared: Prepared<Query>; care: Care; options: ReadOptions },
  relation: Relation,
  { times, leadRows }: { times: number; leadRows: number },
): CopyForm | undefined {
  const {
    size: { rows },
    columns,
  } = relation;
  if (options.inTransaction) {
    const fits =
      rows * columns.length * usualLiteralBytes <= thresholds.maxLiteralBytes &&
      columns.every(({ type }) => !type || fitsLiteralTable(type));
    return fits && canDerive(relation, care) ? 'literals' : undefined;
  }
  const isCheap = rows * times <= maxDerivedPerRow * Math.max(leadRows, rows);
  return isCheap && gainsAsDerived(prepared, care, relation, rows) ? 'derived' : 'indexed';
}

/** Whether a copy of so many of its `rows` is joined faster as a derived table, and with the same result. */
export function gainsAsDerived(prepared: Prepared<Query>, care: Care, relation: Relation, rows: number): boolean {
  return rows > thresholds.fewRows && joinsDerivedFaster(prepared.flavor) && canDerive(relation, care);
}
