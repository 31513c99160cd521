import type mysql from 'mysql2';
import { redefine, sentAlike, typeName, typeNumber } from '../../../mysql/fields.js';
import type { RowOptions } from '../../backend/link.js';
import type { TrialFields } from '../../plan/select/read-plan.js';
import { castOf } from './row-shape.js';

/** The columns of a step's result, as one table defines them. */
export function trueFields(trial: TrialFields | undefined, sent: mysql.FieldPacket[]): mysql.FieldPacket[] {
  if (trial?.list.length !== sent.length) return sent;
  return sent.map((field, at) => {
    const wanted = trial.list[at];
    if (!wanted) return field;
    if (wanted.name === field.name && describes(trial, wanted, field.columnType)) return wanted;
    // The server may choose a type by its plan, and the rows were decoded by the one that it sent.
    redefine(field, { table: wanted.table, orgTable: wanted.orgTable, orgName: wanted.orgName, schema: wanted.schema });
    return field;
  });
}

/** The same for what a `typeCast` function is told of each value, such as that a TINYINT has the length 1. */
export function withTrueFields(
  trial: TrialFields | undefined,
  driver: mysql.PoolOptions,
  options: RowOptions | undefined,
): RowOptions | undefined {
  const cast = castOf(driver, options);
  if (!trial || typeof cast !== 'function') return options;
  const { list } = trial;
  let next = 0;
  // A row's values are cast in the order of the columns.
  const typeCast: mysql.TypeCast = (field, decode) => {
    const wanted = list[next];
    if (wanted?.name !== field.name) return cast(field, decode);
    next = (next + 1) % list.length;
    if (!describes(trial, wanted, typeNumber(field.type))) return cast(field, decode);
    const type = typeName(wanted.columnType);
    if (field.length === wanted.columnLength && field.type === type && field.table === wanted.table)
      return cast(field, decode);
    return cast({ ...field, type, length: wanted.columnLength ?? field.length, table: wanted.table }, decode);
  };
  return { ...options, typeCast };
}

function describes({ complete }: TrialFields, wanted: mysql.FieldPacket, sentType: number | undefined): boolean {
  return (complete || wanted.orgTable !== '') && sentAlike(wanted.columnType, sentType);
}
