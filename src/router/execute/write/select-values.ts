import type { Value } from '../../../mysql/quote.js';
import type { ValueType } from '../../../mysql/values/codec.js';
import { unroundedTest } from '../../../mysql/values/floats.js';
import { operandSql } from '../../../mysql/values/operands.js';
import { constantFrom, storingLiteral, withAnyDate, writeUnderMode } from '../../../mysql/values/storing.js';
import { errorInStrictMode, type Warning } from '../../../mysql/warnings.js';
import type { Write } from '../../plan/command.js';
import type { Selection } from '../../plan/write/selection.js';
import type { Execution } from '../execution.js';
import { sqlModeOf } from '../read/send.js';
import type { Shards } from '../shards.js';
import { type RawRow, RawRows } from './raw-rows.js';
import { repeatedInstants } from './repeated-instants.js';
import { stage, type Staged } from './stage.js';

/** SQL for a value that has been worked out, and the value itself where Node can tell it. */
export interface Cell {
  readonly sql: string;
  readonly value: Value | undefined;
  /** Set once it has been selected: what its codec read. */
  readonly bytes?: Buffer | null;
  /** Its type, if that would round `sql` to another value than `bytes`. */
  readonly unrounded?: ValueType | undefined;
}

/** What converting values leaves for the statement that stores them. */
export interface Conversion {
  warnings: number;
  /** Set when a date that one table would have copied needs a wider mode to be written as a literal. */
  sqlMode: string | undefined;
}

/** Some of a selection's rows, in their order. The collations of its operands are left out of them. */
export interface Part extends Conversion {
  readonly rows: Cell[][];
}

/** A selection that has been run. */
export interface Selected {
  readonly rowCount: number;
  readonly isOnePart: boolean;
  readonly hasValues: RawRows['hasValues'];
  /** There is at least one, and the first has all the warnings. With `whole` there is only one, or else a refusal. */
  readonly parts: (whole?: boolean) => AsyncGenerator<Part>;
}

/** Runs a selection of any size, and keeps its rows until `use` has ended. */
export async function withSelected<T>(
  selection: Selection,
  execution: Execution,
  use: (selected: Selected) => Promise<T>,
): Promise<T> {
  const { shards, limits } = execution;
  const { columns, plainSql } = selection;
  let raw = new RawRows(execution, columns);
  try {
    let staged = plainSql ? await readPlain(plainSql, execution, raw) : undefined;
    // Only the server can say whether its mode lets a date such as 2020-06-00 be copied.
    if (!staged || raw.hasOddDate) {
      raw.close();
      staged = await stage(selection, execution, (raw = new RawRows(execution, columns)));
    }
    const { fields, readWarnings, warnings } = staged;

    // What only warns in a SELECT, such as a division by zero on a shard, fails a strict write.
    const errors = readWarnings.flatMap(({ code, message }) => errorInStrictMode(code, message) ?? []);
    const mode = raw.hasOddDate || errors[0] ? await sqlModeOf(shards, shards.sources.first.name) : '';
    if (errors[0] && !selection.ignore && mode.includes('STRICT')) throw errors[0];

    const conversion = { warnings: warnings + errors.length, sqlMode: raw.hasOddDate ? withAnyDate(mode) : undefined };
    async function* parts(whole = false): AsyncGenerator<Part> {
      for await (const rows of raw.parts(whole)) {
        yield { ...conversion, rows: await cellsIn(rows, raw, selection, fields, shards) };
        conversion.warnings = 0;
        // What a part reads for itself is gone before the next, so only the first's is counted.
        Object.assign(execution, { limits: { ...limits, onGathered: undefined } });
      }
    }
    return await use({ rowCount: raw.count, isOnePart: raw.areOnePart, hasValues: raw.hasValues, parts });
  } finally {
    Object.assign(execution, { limits });
    raw.close();
  }
}

async function cellsIn(
  rows: readonly RawRow[],
  raw: RawRows,
  selection: Selection,
  fields: Staged['fields'],
  shards: Shards,
): Promise<Cell[][]> {
  const { flavor } = shards.sources.first;
  const { columns } = raw;
  const instants = raw.needs(rows, 'time_zone') ? await repeatedInstants(timestampsIn(rows, raw), shards) : undefined;
  const readers = columns.flatMap((column, at): ((row: RawRow) => Cell)[] => {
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
    const isUnrounded = unroundedTest(type);
    return [
      ({ [at]: bytes = null }) => ({
        bytes,
        sql: literal(bytes),
        value: constantFrom(type, bytes),
        unrounded: bytes && isUnrounded?.(bytes) ? type : undefined,
      }),
    ];
  });
  return rows.map((row) => readers.map((read) => read(row)));
}

/** The values of selections that give one row each. What storing them takes is added to `conversion`. */
export async function evaluate(
  selections: readonly Selection[],
  execution: Execution,
  conversion: Conversion,
): Promise<Cell[]> {
  const values: Cell[] = [];
  for (const selection of selections) {
    await withSelected(selection, execution, async (selected) => {
      for await (const { rows, warnings, sqlMode } of selected.parts()) {
        values.push(...rows.flat());
        conversion.warnings += warnings;
        conversion.sqlMode ??= sqlMode;
      }
    });
  }
  return values;
}

export function underMode(shards: Shards, writes: readonly Write[], { sqlMode }: Conversion): readonly Write[] {
  if (sqlMode === undefined) return writes;
  return writes.map(({ source, nodes, changes, sql }) => {
    return { source, nodes, changes, sql: writeUnderMode(shards.sources.get(source).flavor, sql, sqlMode) };
  });
}

async function readPlain(sql: string, execution: Execution, into: RawRows): Promise<Staged> {
  const readWarnings: Warning[] = [];
  const [rest] = await execution.shards.notingWarnings(readWarnings, async () =>
    execution.run<Buffer[]>(await execution.plan(sql), into.options),
  );
  await into.add(rest);
  return { fields: [], warnings: 0, readWarnings };
}

function timestampsIn(rows: readonly RawRow[], { columns }: RawRows): Buffer[] {
  return columns.flatMap((column, at) =>
    column.kind === 'stored' && column.column.dataType === 'timestamp' ? rows.flatMap((row) => row[at] ?? []) : [],
  );
}
