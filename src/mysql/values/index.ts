import type { Codec, ValueType } from './codec.js';
import { date, dateTime, time } from './dates.js';
import { double, float, limitedFloat } from './floats.js';
import { json } from './json.js';
import { bitsOrYear, enumeration, exactNumber, set, shortYear, wideSet } from './numbers.js';
import { address, binary, longUnicodeText, string } from './strings.js';
import { timestamp } from './timestamp.js';

export * from './codec.js';
export { plainType, typeOfField } from './field-type.js';

const maxCharacterBytes = 4;
const maxMembersAsDouble = 53;

const byDataType = new Map<string, Codec>([
  ...['tinyint', 'smallint', 'mediumint', 'int', 'bigint', 'decimal'].map((name) => [name, exactNumber] as const),
  ...['uuid', 'inet4', 'inet6'].map((name) => [name, address(name)] as const),
  ...Object.entries({ float, double, bit: bitsOrYear, year: bitsOrYear, enum: enumeration, set }),
  ...Object.entries({ date, datetime: dateTime, time, timestamp, json }),
]);

export function codecOf(type: ValueType): Codec {
  const { dataType, columnType, collation } = type;
  if (columnType === 'year(2)') return shortYear;
  if (dataType === 'set' && columnType.split(',').length > maxMembersAsDouble) return wideSet;
  const fixed = limitedFloat(type) ?? byDataType.get(dataType);
  if (fixed) return fixed;
  const length = Number(/^(?:var)?(?:char|binary)\((\d+)\)/.exec(columnType)?.[1] ?? Infinity);
  if (!collation) return binary(length);
  const [charset = collation] = collation.split('_');
  return dataType === 'longtext' && charset === 'utf8mb4'
    ? longUnicodeText
    : string(charset, length * maxCharacterBytes);
}
