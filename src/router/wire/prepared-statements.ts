import { isAscii } from 'node:buffer';
import { CharacterSet } from '../../mysql/character-set.js';
import { mysqlError } from '../../mysql/errors.js';
import { markers, statuses } from '../../mysql/protocol/constants.js';
import { type ParameterState, readParameters } from '../../mysql/protocol/parameters.js';
import type { PayloadReader } from '../../mysql/protocol/payload-reader.js';
import { PayloadWriter } from '../../mysql/protocol/payload-writer.js';
import { writeColumns, writeEof } from '../../mysql/protocol/replies.js';
import type { Request } from '../session/session.js';
import { Cursor } from './cursor.js';
import { hexLiteral, withLiterals } from './decode-sql.js';
import { ResultEncoder } from './encode-results.js';
import type { Peer } from './peer.js';
import { ResultWriter } from './result-writer.js';

/** Runs a request in the session. Its owner may add to that, as the library adds what the protocol can't carry. */
export type Run = (request: Request, sink: ResultWriter) => Promise<void>;

interface Statement extends ParameterState {
  readonly sql: string;
  longBytes: number;
  /** Set once more long data has come than may be kept. The command has no answer, so EXECUTE reports that. */
  hasLostData: boolean;
  cursor: Cursor | undefined;
}

/** As MySQL allows to all its clients together. */
const maxStatements = 16_382;
const maxParameters = 0xffff;
const maxTextBytes = 2 ** 25;
/** What the objects of a statement take, and those of a value that is sent ahead. */
const objectBytes = 2 ** 8;
const longValueBytes = 2 ** 10;
const wantsCursor = 1;
const mentionsCall = /\bCALL\b/i;

/** One client's prepared statements. Only their text is kept: the router prepares on each connection that it uses. */
export class PreparedStatements {
  readonly #peer: Peer;
  readonly #run: Run;
  readonly #statements = new Map<number, Statement>();
  #lastId = 0;
  #textBytes = 0;
  #longBytes = 0;
  #cursorBytes = 0;

  constructor(peer: Peer, run: Run) {
    this.#peer = peer;
    this.#run = run;
  }

  /** The memory that they hold between commands. Long data is in buffers that grow by doubling. */
  get bytes(): number {
    return this.#textBytes + 2 * this.#longBytes + this.#cursorBytes;
  }

  async prepare(sql: string): Promise<void> {
    const { session, channel, extended, resultsSet } = this.#peer;
    const { parameters, columns } = await session.describe(sql);
    const count = parameters.length;
    if (count > maxParameters)
      throw mysqlError('ER_PS_MANY_PARAM', 'Prepared statement contains too many placeholders');
    const statement = {
      sql,
      count,
      types: undefined,
      longData: undefined,
      longBytes: 0,
      hasLostData: false,
      cursor: undefined,
    };
    if (this.#statements.size >= maxStatements || this.#textBytes + textBytesOf(statement) > maxTextBytes) {
      const message = `Can't keep more than ${maxStatements} prepared statements, or ${maxTextBytes >> 20} MiB of them`;
      throw mysqlError('ER_MAX_PREPARED_STMT_COUNT_REACHED', message);
    }
    const lists = [parameters, columns].map((list) =>
      resultsSet ? new ResultEncoder(list, resultsSet).columns : list,
    );
    do this.#lastId = (this.#lastId % 0x7fffffff) + 1;
    while (this.#statements.has(this.#lastId));
    this.#statements.set(this.#lastId, statement);
    this.#textBytes += textBytesOf(statement);
    const { writer } = channel;
    writer.begin().integer(markers.ok, 1).integer(this.#lastId, 4).integer(columns.length, 2).integer(count, 2);
    writer.zeros(3).end();
    for (const list of lists) if (list.length > 0) writeColumns(writer, list, extended, session.status);
  }

  execute(reader: PayloadReader): Promise<void> {
    const statement = this.#find(reader);
    const flags = reader.integer(1);
    reader.skip(4);
    let request;
    try {
      request = this.#requestOf(statement, reader);
    } finally {
      this.#clear(statement);
    }
    const sink = new ResultWriter(this.#peer, 'binary packets');
    // A CALL's several results don't fit in a cursor, and clients allow for an answer without one.
    if (!(flags & wantsCursor) || mentionsCall.test(request.sql)) return this.#run(request, sink);
    return this.#openCursor(statement, request, sink);
  }

  fetch(reader: PayloadReader): Promise<void> {
    const statement = this.#find(reader);
    if (!statement.cursor) throw mysqlError('ER_STMT_HAS_NO_OPEN_CURSOR', 'The statement has no open cursor.');
    return this.#sendRows(statement, statement.cursor, reader.integer(4));
  }

  /** The command has no answer, so one for an unknown statement is dropped. */
  addLongData(reader: PayloadReader): void {
    const statement = this.#statements.get(reader.integer(4));
    const at = reader.integer(2);
    if (!statement || at >= statement.count || statement.hasLostData) return;
    const part = reader.rest();
    const known = statement.longData?.get(at);
    const bytes = part.length + (known ? 0 : longValueBytes);
    if (this.#longBytes + bytes > this.#peer.channel.reader.maxBytes) {
      this.#clear(statement);
      statement.hasLostData = true;
      return;
    }
    (statement.longData ??= new Map()).set(at, (known ?? new PayloadWriter()).bytes(part));
    statement.longBytes += bytes;
    this.#longBytes += bytes;
  }

  reset(reader: PayloadReader): void {
    this.#clear(this.#find(reader));
  }

  close(id: number): void {
    const statement = this.#statements.get(id);
    if (!statement) return;
    this.#clear(statement);
    this.#statements.delete(id);
    this.#textBytes -= textBytesOf(statement);
  }

  closeAll(): void {
    for (const id of this.#statements.keys()) this.close(id);
  }

  #requestOf(statement: Statement, reader: PayloadReader): Request {
    const { sql } = statement;
    if (statement.hasLostData)
      throw mysqlError('ER_UNKNOWN_ERROR', "Parameters sent as long data are longer than 'max_allowed_packet' bytes");
    const { spelling } = this.#peer;
    const { set } = spelling;
    if (set.needsNoIntroducer) return { sql, values: readParameters(reader, statement), prepared: true };
    // A parameter can't say which set it is in, and as UTF-8 it would reach a BLOB changed. So it becomes a literal.
    const texts = new Set<unknown>();
    const values = readParameters(reader, statement, (bytes) => {
      if (isAscii(bytes)) return bytes.toString();
      if (set.holds(bytes)) texts.add(bytes);
      return bytes;
    });
    const literals = new Map<number, string>();
    for (const [at, value] of values.entries())
      if (texts.has(value)) literals.set(at, hexLiteral(value as Buffer, `_${set.name}`));
    return {
      sql: literals.size > 0 ? withLiterals(sql, literals, { ...spelling, set: CharacterSet.utf8mb4 }) : sql,
      values: values.filter((value) => !texts.has(value)),
      prepared: true,
    };
  }

  async #openCursor(statement: Statement, request: Request, sink: ResultWriter): Promise<void> {
    const { channel, extended, session } = this.#peer;
    const cursor = (sink.cursor = new Cursor());
    try {
      await this.#run(request, sink).finally(() => cursor.filled());
    } catch (error) {
      await cursor.close();
      throw error;
    }
    if (!cursor.columns) return;
    statement.cursor = cursor;
    this.#cursorBytes += cursor.bytes;
    channel.writer.begin().sizedInteger(cursor.columns.length).end();
    writeColumns(channel.writer, cursor.columns, extended, session.status | statuses.cursorExists);
  }

  async #sendRows(statement: Statement, cursor: Cursor, wanted: number): Promise<void> {
    const { channel, session } = this.#peer;
    let sent = 0;
    this.#cursorBytes -= cursor.bytes;
    try {
      for (let row; sent < wanted && (row = await cursor.next()); sent++) {
        channel.writer.packet(row);
        if (channel.isDue && (await channel.flush()) === false) return;
      }
    } finally {
      this.#cursorBytes += cursor.bytes;
    }
    if (sent < wanted) this.#clear(statement);
    writeEof(channel.writer, 0, session.status | (sent < wanted ? statuses.lastRowSent : statuses.cursorExists));
  }

  /** Drops its long data and its cursor. */
  #clear(statement: Statement): void {
    this.#longBytes -= statement.longBytes;
    this.#cursorBytes -= statement.cursor?.bytes ?? 0;
    void statement.cursor?.close();
    statement.longData = statement.cursor = undefined;
    statement.longBytes = 0;
    statement.hasLostData = false;
  }

  #find(reader: PayloadReader): Statement {
    const id = reader.integer(4);
    const statement = this.#statements.get(id);
    if (!statement) throw mysqlError('ER_UNKNOWN_STMT_HANDLER', `Unknown prepared statement handler (${id})`);
    return statement;
  }
}

function textBytesOf({ sql, count }: Statement): number {
  return objectBytes + 2 * sql.length + 8 * count;
}
