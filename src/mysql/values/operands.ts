import type { ColumnFacts } from '../protocol/column.js';
import { unsignedFlag } from '../protocol/constants.js';
import { invariant } from '../../errors.js';
import type { Flavor } from '../flavor.js';
import type { ValueType } from './codec.js';
import { typeOfField } from './field-type.js';
import { codecOf } from './index.js';
import { carrierOf, longText } from './storing.js';

// An operand is a value of any type that travels into an expression, where its type still matters.

const enumFlag = 256;
const setFlag = 2048;

export function isEnumOrSet({ flags }: ColumnFacts): boolean {
  return (Number(flags) & (enumFlag | setFlag)) !== 0;
}

export function isEnum({ flags }: ColumnFacts): boolean {
  return (Number(flags) & enumFlag) !== 0;
}

export function isUnsigned({ flags }: ColumnFacts): boolean {
  return (Number(flags) & unsignedFlag) !== 0;
}

/** The type of a column that holds a result's column unchanged in any mode. As text, a quotient keeps all its digits. */
export function carrierOfField(field: ColumnFacts): ValueType {
  const type = typeOfField(field);
  if (type.dataType === 'bit') return { dataType: 'bigint', columnType: 'bigint unsigned', collation: null };
  if (type.dataType === 'json') return type;
  // MariaDB's UUID and INET types.
  return /^(uuid|inet)/.test(field.extendedTypeName ?? '') ? longText : carrierOf(type);
}

/** SQL for what was read from that column. */
export function operandSql(
  field: ColumnFacts | undefined,
  bytes: Buffer | null,
  collation: string,
  flavor: Flavor,
): string {
  invariant(field, 'an operand has been described');
  if (bytes === null) return 'NULL';
  const type = typeOfField(field, collation);
  // In an expression, a TIMESTAMP is its local time.
  const dataType = { timestamp: 'datetime', float: 'double' }[type.dataType] ?? type.dataType;
  const literal = codecOf({ ...type, dataType }).literal(bytes, flavor);
  if (dataType === 'bigint' && isUnsigned(field)) return `CAST(${literal} AS UNSIGNED)`;
  if (dataType !== 'longtext') return `(${literal})`;
  // COLLATE would overrule the collation of a column that it meets. Joined to an empty column, it has a column's say.
  return `CONCAT(${literal}, (SELECT c FROM JSON_TABLE('[""]', '$[*]' COLUMNS (c CHAR(1) COLLATE ${collation} PATH '$')) AS segmint_empty))`;
}
