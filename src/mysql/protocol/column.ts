import type { CharacterSet } from '../character-set.js';
import { PayloadReader } from './payload-reader.js';
import { PayloadWriter } from './payload-writer.js';

export interface ColumnFacts {
  readonly schema: string;
  /** As the statement calls it. */
  readonly table: string;
  readonly orgTable: string;
  readonly name: string;
  readonly orgName: string;
  /** The number of the collation in which its values are sent. */
  readonly characterSet: number;
  readonly columnLength: number;
  readonly columnType: number;
  readonly flags: number;
  readonly decimals: number;
  /** MariaDB's finer type, such as `uuid`. */
  readonly extendedTypeName?: string | undefined;
  /** MariaDB's `json`. */
  readonly extendedFormat?: string | undefined;
}

export type SentColumn = Pick<Column, 'payload'>;

const fixedBytes = 12;

/** The definition of a result's column. It is parsed only if it is looked into, since most pass straight through. */
export class Column {
  readonly #payload: Buffer;
  /** Whether the payload has MariaDB's extended metadata. */
  readonly #extended: boolean;
  #facts: ColumnFacts | undefined;

  static of(facts: ColumnFacts): Column {
    const extended = Boolean(facts.extendedTypeName ?? facts.extendedFormat);
    return new Column(encode(facts, extended), extended);
  }

  constructor(payload: Buffer, extended: boolean) {
    this.#payload = payload;
    this.#extended = extended;
  }

  get facts(): ColumnFacts {
    return (this.#facts ??= decode(this.#payload, this.#extended));
  }

  /** Equal for equal definitions, and much quicker to get than the facts. */
  get key(): string {
    return this.#payload.toString('latin1');
  }

  with(changes: Partial<ColumnFacts>): Column {
    return new Column(encode({ ...this.facts, ...changes }, this.#extended), this.#extended);
  }

  /** With its names in another character set. It is then only to be sent. */
  namedIn(set: CharacterSet): SentColumn {
    return { payload: (extended) => encode(this.facts, extended, set) };
  }

  /** For a client that has or has not asked for extended metadata. */
  payload(extended: boolean): Buffer {
    return extended === this.#extended ? this.#payload : encode(this.facts, extended);
  }
}

function decode(payload: Buffer, extended: boolean): ColumnFacts {
  const reader = new PayloadReader(payload);
  reader.skip(reader.sizedInteger());
  const schema = reader.sizedText();
  const table = reader.sizedText();
  const orgTable = reader.sizedText();
  const name = reader.sizedText();
  const orgName = reader.sizedText();
  const extras: (string | undefined)[] = [];
  if (extended)
    for (const list = new PayloadReader(reader.sizedBytes()); !list.atEnd;) extras[list.integer(1)] = list.sizedText();
  reader.skip(1);
  return {
    schema,
    table,
    orgTable,
    name,
    orgName,
    characterSet: reader.integer(2),
    columnLength: reader.integer(4),
    columnType: reader.integer(1),
    flags: reader.integer(2),
    decimals: reader.integer(1),
    extendedTypeName: extras[0],
    extendedFormat: extras[1],
  };
}

function encode(facts: ColumnFacts, extended: boolean, set?: CharacterSet): Buffer {
  const writer = new PayloadWriter();
  for (const text of ['def', facts.schema, facts.table, facts.orgTable, facts.name, facts.orgName])
    writer.sizedBytes(set ? set.encode(text) : text);
  if (extended) {
    const list = new PayloadWriter();
    for (const [kind, text] of [facts.extendedTypeName, facts.extendedFormat].entries())
      if (text) list.integer(kind, 1).sizedBytes(text);
    writer.sizedBytes(list.take());
  }
  writer.integer(fixedBytes, 1).integer(facts.characterSet, 2).integer(facts.columnLength, 4);
  return writer.integer(facts.columnType, 1).integer(facts.flags, 2).integer(facts.decimals, 1).zeros(2).take();
}
