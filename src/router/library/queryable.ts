import mysql from 'mysql2';
import type { Answer, RowOptions } from '../backend/link.js';
import type { Page, PageOptions } from '../execute/read/page.js';
import type { Explanation } from '../plan/explanation.js';
import type { Request, Session } from '../session/session.js';
import { WholeResult } from './sinks.js';

/** A statement, alone or with mysql2's options such as `rowsAsArray` and `typeCast`. */
export type Sql = string | mysql.QueryOptions;

/** A call's statement, and how its rows are to be decoded. */
export function requestOf(
  sql: Sql,
  params: unknown,
  method: Request['method'] = 'query',
): [Request, RowOptions | undefined] {
  if (typeof sql !== 'object' || sql === null) return [{ sql, params, method }, undefined];
  const { sql: text, values, namedPlaceholders, ...options } = sql;
  return [{ sql: text, params: params ?? values, method, namedPlaceholders }, options];
}

/** What the router and its connections both offer. */
export abstract class Queryable {
  readonly escape = mysql.escape;
  readonly escapeId = mysql.escapeId;
  readonly format = mysql.format;

  /** @internal Runs `work` when it is its turn. */
  protected abstract use<T>(work: (session: Session) => Promise<T>): Promise<T>;

  /** As in mysql2: arrays expand into lists, and objects after SET into assignments. */
  query<T = mysql.QueryResult>(sql: Sql, params?: unknown): Promise<[T, mysql.FieldPacket[]]> {
    return this.#run(sql, params, 'query') as Promise<[T, mysql.FieldPacket[]]>;
  }

  /** As in mysql2: each parameter is one value. */
  execute<T = mysql.QueryResult>(sql: Sql, params?: unknown): Promise<[T, mysql.FieldPacket[]]> {
    return this.#run(sql, params, 'execute') as Promise<[T, mysql.FieldPacket[]]>;
  }

  /** One page of a SELECT, in its ORDER BY. Pass the cursor back for the next. */
  page<Row = mysql.RowDataPacket>(sql: Sql, params: unknown, options: PageOptions): Promise<Page<Row>> {
    return this.use((session) => session.page(...requestOf(sql, params), options)) as Promise<Page<Row>>;
  }

  /** A SELECT's rows, in bounded memory. Leaving the loop early frees the connections. */
  abstract stream<Row = mysql.RowDataPacket>(sql: Sql, params?: unknown): AsyncGenerator<Row>;

  /** How a statement would run, and what each source would be sent. Changes nothing. */
  explain(sql: Sql, params?: unknown): Promise<Explanation> {
    return this.use((session) => session.explain(requestOf(sql, params)[0]));
  }

  async ping(): Promise<void> {
    await this.query('SELECT 1');
  }

  async #run(sql: Sql, params: unknown, method: Request['method']): Promise<Answer> {
    const [request, options] = requestOf(sql, params, method);
    const sink = new WholeResult(options);
    await this.use((session) => session.run(request, sink));
    return sink.answer;
  }
}
