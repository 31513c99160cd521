import mysql from 'mysql2';

const { Types } = mysql;
const blobTypes = [Types.TINY_BLOB, Types.BLOB, Types.MEDIUM_BLOB, Types.LONG_BLOB];

/** Whether the values of two types are sent and decoded alike, so that either can describe them. */
export function sentAlike(a: number | undefined, b: number | undefined): boolean {
  const isString = (type: number | undefined): boolean =>
    [Types.VAR_STRING, ...blobTypes].some((each) => each === type);
  return a === b || (isString(a) && isString(b));
}
