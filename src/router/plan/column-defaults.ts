import type { ColumnSchema } from '../../mysql/schema.js';
import { volatileFunctions } from '../sql/functions.js';

const volatileCall = new RegExp(`\\b(${[...volatileFunctions].join('|')})\\(`, 'i');
const clockDefault = /\b(current_timestamp|now|curdate|curtime|utc_\w+|unix_timestamp)\b/i;

export function hasClockDefault(column: ColumnSchema): boolean {
  return !column.default?.startsWith("'") && clockDefault.test(column.default ?? '');
}

export function hasVolatileDefault(column: ColumnSchema): boolean {
  return !column.default?.startsWith("'") && volatileCall.test(column.default ?? '');
}
