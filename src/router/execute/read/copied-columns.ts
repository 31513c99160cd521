import mysql from 'mysql2';
import type { ColumnFacts } from '../../../mysql/protocol/column.js';
import { unsignedFlag } from '../../../mysql/protocol/constants.js';
import { invariant } from '../../../errors.js';
import { typeOf } from '../../../mysql/schema.js';
import type { ValueType } from '../../../mysql/values/codec.js';
import { typeOfField } from '../../../mysql/values/field-type.js';
import type { Input, InputColumn } from '../../plan/select/read-plan.js';
import type { Batch } from './batches.js';

const floatingDecimals = 31;

export interface CopiedColumn extends InputColumn {
  /** Its type as in DDL. */
  readonly declared: string;
  readonly valueType: ValueType;
}

/** The columns of an input's copy. The `fields` that the shards gave tell what the plan could not know. */
export function copiedColumns({ columns }: Input, fields: Batch<Buffer>['fields']): CopiedColumn[] {
  return columns.map((column, at) => {
    const [{ type }, field] = [column, fields[at]?.facts];
    invariant(field, 'the shards give every column of an input');
    const declared = !type ? numberType(field) : field.extendedFormat === 'json' ? 'JSON' : typeOf(type);
    return { ...column, declared, valueType: type ?? typeOfField(field) };
  });
}

function numberType({ columnType, decimals, flags }: ColumnFacts): string {
  if (columnType === mysql.Types.NEWDECIMAL) return `DECIMAL(65, ${decimals})`;
  if (columnType === mysql.Types.DOUBLE || columnType === mysql.Types.FLOAT)
    return decimals < floatingDecimals ? `DOUBLE(255, ${decimals})` : 'DOUBLE';
  return (columnType === mysql.Types.LONGLONG ? 'BIGINT' : 'INT') + (Number(flags) & unsignedFlag ? ' UNSIGNED' : '');
}
