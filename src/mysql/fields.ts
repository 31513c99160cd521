import mysql from 'mysql2';

const { Types } = mysql;
const blobTypes = [Types.TINY_BLOB, Types.BLOB, Types.MEDIUM_BLOB, Types.LONG_BLOB];

/** Changes what a column of a result says of itself. mysql2 gives these names no setters. */
export function redefine(field: mysql.FieldPacket, names: Record<string, string | undefined>): void {
  for (const [key, value] of Object.entries(names)) Object.defineProperty(field, key, { value, configurable: true });
}

/** Whether the values of two types are sent and decoded alike, so that either can describe them. */
export function sentAlike(a: number | undefined, b: number | undefined): boolean {
  const isString = (type: number | undefined): boolean =>
    [Types.VAR_STRING, ...blobTypes].some((each) => each === type);
  return a === b || (isString(a) && isString(b));
}

type TypeName = mysql.TypeCastField['type'];

/** mysql2 tells a `typeCast` function the names of types, and its table of them goes both ways. */
const byNameOrNumber = Types as unknown as Record<TypeName, number> & Record<number, TypeName>;

export function typeNumber(name: TypeName): number {
  return byNameOrNumber[name];
}

export function typeName(number: number | undefined): TypeName {
  return byNameOrNumber[number ?? Types.NULL] ?? 'NULL';
}
