import mysql from 'mysql2';

/** How the server takes a `?` when it prepares the statement. MySQL judges by what stands beside it. */
export type ParameterType = 'integer' | 'decimal' | 'as sent';

const { TINY, SHORT, INT24, LONG, LONGLONG, NEWDECIMAL } = mysql.Types;

export function parameterTypeOf({ columnType }: mysql.FieldPacket): ParameterType {
  if (columnType === NEWDECIMAL) return 'decimal';
  return [TINY, SHORT, INT24, LONG, LONGLONG].some((type) => type === columnType) ? 'integer' : 'as sent';
}
