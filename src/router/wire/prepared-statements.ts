import type { Description } from '../../mysql/client/exchanges.js';
import { mysqlError } from '../../mysql/errors.js';
import { markers } from '../../mysql/protocol/constants.js';
import type { PacketWriter } from '../../mysql/protocol/packet-writer.js';
import { type ParameterState, readParameters } from '../../mysql/protocol/parameters.js';
import type { PayloadReader } from '../../mysql/protocol/payload-reader.js';
import { writeColumns } from '../../mysql/protocol/replies.js';
import type { Request } from '../session/session.js';

interface Statement extends ParameterState {
  readonly sql: string;
}

/** As MySQL allows to all its clients together. */
const maxStatements = 16_382;
const maxParameters = 0xffff;

/** One client's prepared statements. Only their text is kept: the router prepares on each connection that it uses. */
export class PreparedStatements {
  readonly #statements = new Map<number, Statement>();
  #lastId = 0;

  /** Keeps a statement, and answers its PREPARE. */
  add(
    sql: string,
    { parameters, columns }: Description,
    writer: PacketWriter,
    extended: boolean,
    status: number,
  ): void {
    if (this.#statements.size >= maxStatements)
      throw mysqlError('ER_MAX_PREPARED_STMT_COUNT_REACHED', `Can't create more than ${maxStatements} statements`);
    if (parameters.length > maxParameters)
      throw mysqlError('ER_PS_MANY_PARAM', 'Prepared statement contains too many placeholders');
    const id = (this.#lastId = (this.#lastId % 0x7fffffff) + 1);
    this.#statements.set(id, { sql, count: parameters.length, types: undefined, longData: new Map() });
    writer.begin().integer(markers.ok, 1).integer(id, 4).integer(columns.length, 2).integer(parameters.length, 2);
    writer.zeros(3).end();
    for (const list of [parameters, columns]) if (list.length > 0) writeColumns(writer, list, extended, status);
  }

  /** Reads an EXECUTE. A request for a cursor is answered with the rows themselves, as clients allow. */
  requestOf(reader: PayloadReader): Request {
    const statement = this.#find(reader);
    reader.skip(5);
    try {
      return { sql: statement.sql, values: readParameters(reader, statement), prepared: true };
    } finally {
      statement.longData.clear();
    }
  }

  /** The command has no answer, so one for an unknown statement is dropped. */
  addLongData(reader: PayloadReader): void {
    const statement = this.#statements.get(reader.integer(4));
    const at = reader.integer(2);
    if (!statement || at >= statement.count) return;
    const parts = statement.longData.get(at) ?? [];
    statement.longData.set(at, parts);
    parts.push(reader.rest());
  }

  reset(reader: PayloadReader): void {
    this.#find(reader).longData.clear();
  }

  close(reader: PayloadReader): void {
    this.#statements.delete(reader.integer(4));
  }

  clear(): void {
    this.#statements.clear();
  }

  #find(reader: PayloadReader): Statement {
    const id = reader.integer(4);
    const statement = this.#statements.get(id);
    if (!statement) throw mysqlError('ER_UNKNOWN_STMT_HANDLER', `Unknown prepared statement handler (${id})`);
    return statement;
  }
}
