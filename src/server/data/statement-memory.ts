import type mysql from 'mysql2';
import type { Claim } from '../memory/budget.js';

/** A token, its node in the tree, and its part of the plan. */
export const TOKEN_BYTES = 400;
/** A value's place in the driver's row and in the answer's. */
const CELL_BYTES = 40;
/** A gathered value's Buffer, and its place in a row. */
export const BUFFER_BYTES = 192;
/** The same, with the literal that a write makes of it. */
const WRITTEN_CELL_BYTES = 256;
/** The value, its text in an answer or a write, and that on its way to the socket. */
const COPIES = 3;
/** Rows are counted in steps of this, to spare most values the budget. */
const STEP_BYTES = 2 ** 14;

/** A claim of this size runs beside no other as large, and still has room for rows. */
const ALONE_BYTES = 64 * 2 ** 20;

/** What to count for the SQL that a plan makes for its shards. Planning and sending copy it again. */
export function shardSqlBytes(bytes: number, claim: Claim): number {
  return Math.max(0, Math.min(COPIES * bytes, ALONE_BYTES - claim.bytes));
}

/** What parsing and planning will take. Words inside quotes count too, since telling them apart is the parser's job. */
export function statementBytes(sql: string): number {
  const token = /\w+|\S/g;
  let tokens = 0;
  while (token.test(sql)) tokens++;
  return tokens * TOKEN_BYTES;
}

/** Counts one statement's values as the driver reads them. Once that throws, the driver drops the rest of the rows. */
export class RowCounter {
  /** For mysql2, which makes the answer's values. */
  readonly decoding: { rowsAsArray: true; typeCast?: mysql.TypeCast };
  /** For the router, which holds rows as it reads them. */
  readonly onGathered: (bytes: number, values: number) => void;
  readonly #claim: Claim;
  #uncountedBytes = 0;
  #countedBytes = 0;
  #answerBytes = 0;

  constructor(claim: Claim, kind: 'read' | 'write') {
    this.#claim = claim;
    const typeCast: mysql.TypeCast = (field, next) => {
      const value: unknown = next();
      const bytes = CELL_BYTES + 2 * field.name.length + COPIES * jsonLength(value);
      this.#answerBytes += bytes;
      this.#count(bytes);
      return value;
    };
    // A write that gives rows has been done by the time that they come, so it is not refused for them.
    this.decoding = kind === 'read' ? { rowsAsArray: true, typeCast } : { rowsAsArray: true };
    this.onGathered = (bytes, values) => {
      if (values === 0) this.#count(shardSqlBytes(bytes, claim));
      else this.#count(kind === 'read' ? values * BUFFER_BYTES + bytes : values * WRITTEN_CELL_BYTES + COPIES * bytes);
    };
  }

  /** Once the statement has ended, only its answer is held. */
  giveBackGathered(): void {
    this.#claim.giveBack(Math.max(0, this.#countedBytes - this.#answerBytes));
  }

  #count(bytes: number): void {
    if ((this.#uncountedBytes += bytes) < STEP_BYTES) return;
    this.#claim.take(this.#uncountedBytes);
    this.#countedBytes += this.#uncountedBytes;
    this.#uncountedBytes = 0;
  }
}

function jsonLength(value: unknown): number {
  if (Buffer.isBuffer(value)) return value.length * 2;
  return typeof value === 'number' ? 8 : Buffer.byteLength(JSON.stringify(value) ?? '');
}
