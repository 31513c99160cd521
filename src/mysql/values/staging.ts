import { messageOf } from '../../errors.js';
import { typeOf } from '../schema.js';
import { createOrdered, orderingColumn } from '../temporary-tables.js';
import type { ValueType } from './codec.js';
import { codecOf } from './index.js';

// The server converts values for columns of some types by inserting them into a temporary table of those types.

const table = 'segmint_values';
const nameAt = (at: number): string => `segmint_value_${at}`;
/** MariaDB's errors name the table too. */
const namedInError = /(?:segmint_values([`']?\.[`']?))?segmint_value_(\d+)/;

/** The results of `stagingSql`: the third counts the warnings, and the fourth has text rows, each value as its codec reads it. */
export type StagingResults = [unknown, unknown, { warningStatus: number }, Buffer[]];

/** The start of the statement that fills the table. A SELECT follows it. */
export function stagingHead(types: readonly ValueType[], ignore: boolean): string {
  return `INSERT${ignore ? ' IGNORE' : ''} INTO ${table} (${types.map((_, at) => nameAt(at))})`;
}

/** Makes the table, runs `insert`, reads it and drops it. A failure leaves it empty, for the next use to drop. */
export function stagingSql(types: readonly ValueType[], insert: string): string {
  const definitions = types.map((type, at) => `${nameAt(at)} ${typeOf(type)} NULL`);
  const values = types.map((type, at) => codecOf(type).select(nameAt(at)));
  // Without the lock, the read would start the transaction's snapshot, on this source alone.
  return `${createOrdered(table, definitions)}; ${insert}
    ; SELECT ${values} FROM ${table} ORDER BY ${orderingColumn} LOCK IN SHARE MODE; DROP TEMPORARY TABLE ${table}`;
}

/** The place of the column that an error is about, or -1. */
export function stagedColumnIn(error: unknown): number {
  return Number(namedInError.exec(messageOf(error))?.[2] ?? -1);
}

/** Makes such an error name the column that the value was meant for. */
export function namingTarget(error: Error, target: string, column: string): Error {
  const message = error.message.replace(namedInError, (_, dot?: string) => (dot ? target + dot : '') + column);
  return Object.assign(error, { message, sqlMessage: message });
}
