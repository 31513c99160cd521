import type { Value } from '../../../mysql/quote.js';
import type { Need } from '../../../mysql/values/codec.js';
import { codecOf } from '../../../mysql/values/index.js';
import { operandSql } from '../../../mysql/values/operands.js';
import { constantFrom, storingLiteral, withAnyDate, writeUnderMode } from '../../../mysql/values/storing.js';
import { errorInStrictMode, type Warning } from '../../../mysql/warnings.js';
import type { Write } from '../../plan/command.js';
import type { Selection } from '../../plan/write/selection.js';
import type { Execution } from '../execution.js';
import { sqlModeOf } from '../read/send.js';
import type { Shards } from '../shards.js';
import { repeatedInstants } from './repeated-instants.js';
import { stage, type Staged } from './stage.js';
import { withinLimits } from './within-limits.js';

/** SQL for a value that has been worked out, and the value itself where Node can tell it. */
export interface Cell {
  readonly sql: string;
  readonly value: Value | undefined;
  /** Set once it has been selected: what its codec read. */
  readonly bytes?: Buffer | null;
}

/** What converting values leaves for the statement that stores them. */
export interface Conversion {
  warnings: number;
  /** Set when a date that one table would have copied needs a wider mode to be written as a literal. */
  sqlMode: string | undefined;
}

/** Runs a selection. The collations of its operands are left out of the rows. */
export async function selectValues(
  selection: Selection,
  execution: Execution,
): Promise<Conversion & { rows: Cell[][] }> {
  const { shards } = execution;
  const { flavor } = shards.sources.first;
  const needs = ({ rows, columns }: Staged, need: Need): boolean =>
    columns.some((column, at) => {
      const codec = column.kind === 'stored' && codecOf(column.column);
      return codec && rows.some(({ [at]: bytes }) => bytes && codec.needs(bytes, flavor).includes(need));
    });
  const plain = selection.plainSql && (await readPlain(selection, selection.plainSql, execution));
  // Only the server can say whether its mode lets a date such as 2020-06-00 be copied.
  const staged = plain && !needs(plain, 'sql_mode') ? plain : await stage(selection, execution);
  const { rows, columns, fields } = staged;

  // What only warns in a SELECT, such as a division by zero on a shard, fails a strict write.
  const warnings = staged.readWarnings.flatMap(({ code, message }) => errorInStrictMode(code, message) ?? []);
  const odd = staged !== plain && needs(staged, 'sql_mode');
  const mode = odd || warnings[0] ? await sqlModeOf(shards, shards.sources.first.name) : '';
  if (warnings[0] && !selection.ignore && mode.includes('STRICT')) throw warnings[0];

  const instants = needs(staged, 'time_zone') ? await repeatedInstants(timestampsIn(staged), shards) : undefined;
  const readers = columns.flatMap((column, at): ((row: Staged['rows'][number]) => Cell)[] => {
    if (selection.columns[at - 1]?.kind === 'operand') return [];
    if (column.kind === 'carried') return [({ [at]: bytes = null }) => ({ bytes, sql: '', value: undefined })];
    if (column.kind === 'operand') {
      return [
        ({ [at]: bytes = null, [at + 1]: collation }) => {
          return { bytes, sql: operandSql(fields[at], bytes, String(collation), flavor), value: undefined };
        },
      ];
    }
    const type = column.column;
    const literal = storingLiteral(type, flavor, instants);
    return [({ [at]: bytes = null }) => ({ bytes, sql: literal(bytes), value: constantFrom(type, bytes) })];
  });
  return {
    rows: rows.map((row) => readers.map((read) => read(row))),
    warnings: staged.warnings + warnings.length,
    sqlMode: odd ? withAnyDate(mode) : undefined,
  };
}

/** The values of selections that give one row each. What storing them takes is added to `conversion`. */
export async function evaluate(
  selections: readonly Selection[],
  execution: Execution,
  conversion: Conversion,
): Promise<Cell[]> {
  const values: Cell[] = [];
  for (const selection of selections) {
    const { rows, warnings, sqlMode } = await selectValues(selection, execution);
    values.push(...rows.flat());
    conversion.warnings += warnings;
    conversion.sqlMode ??= sqlMode;
  }
  return values;
}

export function underMode(shards: Shards, writes: readonly Write[], { sqlMode }: Conversion): readonly Write[] {
  if (sqlMode === undefined) return writes;
  return writes.map(({ source, nodes, changes, sql }) => {
    return { source, nodes, changes, sql: writeUnderMode(shards.sources.get(source).flavor, sql, sqlMode) };
  });
}

async function readPlain({ columns }: Selection, sql: string, execution: Execution): Promise<Staged> {
  const readWarnings: Warning[] = [];
  const rows = await withinLimits(execution.limits, (options) =>
    execution.shards.notingWarnings(readWarnings, async () => {
      return (await execution.run<Staged['rows']>(await execution.plan(sql), options))[0];
    }),
  );
  return { rows, columns, fields: [], warnings: 0, readWarnings };
}

function timestampsIn({ rows, columns }: Staged): Buffer[] {
  return columns.flatMap((column, at) =>
    column.kind === 'stored' && column.column.dataType === 'timestamp' ? rows.flatMap((row) => row[at] ?? []) : [],
  );
}
