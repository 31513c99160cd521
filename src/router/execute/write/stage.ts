import type { ColumnFacts } from '../../../mysql/protocol/column.js';
import { hasCode } from '../../../errors.js';
import { mysqlError } from '../../../mysql/errors.js';
import type { ValueType } from '../../../mysql/values/codec.js';
import { carrierOfField, isEnumOrSet } from '../../../mysql/values/operands.js';
import {
  namingTarget,
  stagedColumnIn,
  stagingHead,
  type StagingResults,
  stagingSql,
} from '../../../mysql/values/staging.js';
import type { Warning } from '../../../mysql/warnings.js';
import type { SelectedColumn, Selection } from '../../plan/write/selection.js';
import { refuse } from '../../refuse.js';
import type { Execution } from '../execution.js';
import { type LastStep, withLastStep } from '../read/last-step.js';
import { withCopiedResult } from './copy-result.js';
import type { RawRows } from './raw-rows.js';

/** What goes with the rows of a selection. */
export interface Staged {
  /** The SELECT's own columns, if it has operands. */
  readonly fields: readonly ColumnFacts[];
  /** How many warnings the conversion gave. */
  readonly warnings: number;
  /** Those of the reads before it. */
  readonly readWarnings: readonly Warning[];
}

/**
 * Has MySQL convert a selection's values, by inserting them into a temporary table on the connection that finishes the
 * SELECT. So every rounding, error and warning is its own, under the caller's mode.
 */
export async function stage(selection: Selection, execution: Execution, into: RawRows): Promise<Staged> {
  const { shards } = execution;
  const readWarnings: Warning[] = [];
  let reached = false;
  const convert = async (step: LastStep): Promise<Staged> => {
    reached = true;
    const staged = await shards.notingWarnings(undefined, () => stageOn(step, selection, into));
    return { ...staged, readWarnings };
  };
  return shards.notingWarnings(readWarnings, () =>
    withLastStep(selection.sql, execution, convert).catch((error) => {
      if (reached || !hasCode(error, 'SEGMINT_UNSUPPORTED_SQL')) throw error;
      return withCopiedResult(selection, execution, error, convert);
    }),
  );
}

async function stageOn(step: LastStep, selection: Selection, into: RawRows): Promise<Omit<Staged, 'readWarnings'>> {
  const hasOperands = selection.columns.some(({ kind }) => kind === 'operand');
  const [, described] = hasOperands ? await step.query((await step.after('')).sql, { fieldsOnly: true }, []) : [[], []];
  const fields = described.map(({ facts }) => facts);
  const convert = async (columns: readonly SelectedColumn[]): Promise<Omit<Staged, 'readWarnings'>> => {
    const types = columns.map((column, at) => typeInStage(column, fields[at]));
    const insert = await step.after(stagingHead(types, selection.ignore));
    into.columns = columns;
    const [results] = await step.query<StagingResults>(stagingSql(types, insert.sql), into.options);
    await into.add(results[3]);
    return { warnings: results[2].warningStatus, fields };
  };
  const eager = selection.columns.map((column) => (column.kind === 'operand' ? (column.into ?? column) : column));
  try {
    // A value that does not fit is an error only for a row that turns out to be a duplicate, which its shard will say.
    return await convert(eager).catch((error) => {
      if (selection.columns[stagedColumnIn(error)]?.kind !== 'operand') throw error;
      return convert(selection.columns);
    });
  } catch (error) {
    const target = eager[stagedColumnIn(error)];
    throw target?.kind === 'stored' ? namingTarget(error as Error, target.table, target.column.name) : error;
  }
}

function typeInStage(column: SelectedColumn, field: ColumnFacts | undefined): ValueType {
  if (column.kind !== 'operand') return column.kind === 'stored' ? column.column : column.type;
  if (!field) throw mysqlError('ER_WRONG_VALUE_COUNT_ON_ROW', "Column count doesn't match value count at row 1");
  if (isEnumOrSet(field) && !column.takesText)
    refuse('an ENUM or SET that is read first, inside an expression over the new row; use VALUES()');
  return carrierOfField(field);
}
