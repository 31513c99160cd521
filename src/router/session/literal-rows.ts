import type { Column } from '../../mysql/protocol/column.js';
import { cellsOf } from '../../mysql/protocol/rows.js';
import { typeOfField } from '../../mysql/values/index.js';

/** Each row of a result as the SQL of its values. */
export function* literalRows(rows: readonly Buffer[], columns: readonly Column[]): Generator<string[], undefined> {
  const types = columns.map(({ facts }) => typeOfField(facts));
  for (const row of rows) {
    yield cellsOf(row).map((cell, at) => {
      const { dataType = '' } = types[at] ?? {};
      if (!cell) return 'NULL';
      if (/double|float/.test(dataType)) return cell.includes('e') ? cell.toString() : `${cell.toString()}e0`;
      if (/int$|decimal|year/.test(dataType)) return cell.toString();
      const bytes = `x'${cell.toString('hex')}'`;
      return dataType === 'bit' ? bytes : `${/binary|blob/.test(dataType) ? '_binary' : '_utf8mb4'} ${bytes}`;
    });
  }
}
