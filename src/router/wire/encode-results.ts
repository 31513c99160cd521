import { isAscii } from 'node:buffer';
import mysql from 'mysql2';
import { CharacterSet } from '../../mysql/character-set.js';
import type { Column, ColumnFacts, SentColumn } from '../../mysql/protocol/column.js';
import { cellsOf, textRow, toBinaryRow, toTextRow } from '../../mysql/protocol/rows.js';

const maxColumnLength = 2 ** 32 - 1;

/** The set in which a result's column is stored, where that is not UTF-8. */
export type StoredSets = (column: ColumnFacts) => CharacterSet | undefined;

/** Turns one result, which is in utf8mb4, into the character set that a client asked for. */
export class ResultEncoder {
  /** As the client is to see them. */
  readonly columns: readonly SentColumn[];
  /** For each column that holds text. */
  readonly #sets: readonly (CharacterSet | undefined)[];
  readonly #given: readonly Column[];

  /** A client that asks for `binary` wants text as it is `stored`. */
  constructor(columns: readonly Column[], set: CharacterSet, stored?: StoredSets) {
    set.checkConvertible();
    this.#given = columns;
    this.#sets = columns.map((column) =>
      isText(column) || column.facts.columnType === mysql.Types.JSON ? (stored?.(column.facts) ?? set) : undefined,
    );
    this.columns = columns.map((column) => {
      const { columnLength, columnType } = column.facts;
      if (!isText(column)) return column.namedIn(set);
      // A source counts four bytes for each character, up to the most that the field holds.
      const isCapped = columnLength === maxColumnLength && columnType >= mysql.Types.TINY_BLOB;
      const length = isCapped ? columnLength : Math.floor(columnLength / CharacterSet.utf8mb4.maxBytes) * set.maxBytes;
      return column.with({ characterSet: set.collation, columnLength: length }).namedIn(set);
    });
  }

  encode(rows: readonly Buffer[], isBinary: boolean): Buffer[] {
    return rows.map((row) => (isAscii(row) ? row : this.#encodeRow(row, isBinary)));
  }

  #encodeRow(row: Buffer, isBinary: boolean): Buffer {
    const cells = cellsOf(isBinary ? toTextRow(row, this.#given) : row).map((cell, at) => {
      const set = this.#sets[at];
      return set && cell && !isAscii(cell) ? set.encode(cell.toString()) : cell;
    });
    return isBinary ? toBinaryRow(textRow(cells), this.#given) : textRow(cells);
  }
}

function isText({ facts }: Column): boolean {
  return facts.characterSet !== mysql.Charsets.BINARY;
}
