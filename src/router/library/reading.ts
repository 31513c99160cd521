import type mysql from 'mysql2';
import { pulled } from '../../pulled.js';
import type { Page, PageOptions } from '../execute/read/page.js';
import type { Explanation } from '../plan/explanation.js';
import type { ResultSink } from '../session/result-sink.js';
import type { Request } from '../session/session.js';
import type { Answerer } from './in-process.js';
import type { Lent } from './session-pool.js';

/** A statement, alone or with mysql2's options such as `rowsAsArray` and `typeCast`. */
export type Sql = string | mysql.QueryOptions;
export type RowsPage<Row> = Page<Row, mysql.FieldPacket>;
export type Decoding = Omit<mysql.QueryOptions, 'sql' | 'values'>;

/** A call's statement with its parameters written in, as `query` would send it, and how its rows are to be decoded. */
export function requestOf({ connection }: Lent, sql: Sql, params: unknown): [Request, Decoding] {
  const { sql: text, values, ...decoding } = typeof sql === 'string' ? { sql } : sql;
  const { config } = connection;
  const { namedPlaceholders } = config;
  // `format` takes this option only from the connection.
  config.namedPlaceholders = decoding.namedPlaceholders ?? namedPlaceholders;
  try {
    return [{ sql: connection.format(text, (params ?? values ?? []) as unknown[]) }, decoding];
  } finally {
    config.namedPlaceholders = namedPlaceholders;
  }
}

/** Runs `answerer` in its turn among the connection's commands, and has mysql2 decode what it gives or throws. */
export function ask<T>(
  { connection, end }: Lent,
  decoding: Decoding,
  answerer: Answerer,
): Promise<[T, mysql.FieldPacket[]]> {
  return new Promise((resolve, reject) => {
    connection.query({ ...decoding, sql: end.ticketFor(answerer) }, (error, result, fields) =>
      error ? reject(error) : resolve([result as T, fields]),
    );
  });
}

/** The same for work that gives no rows. */
export function inTurn<T>(lent: Lent, work: () => Promise<T>): Promise<T> {
  if (!lent.end.isIdle) return afterQueued(lent, work);
  // mysql2 gives an error its `code`.
  return lent.end.runDirectly(work).catch((error) => afterQueued(lent, () => Promise.reject(error)));
}

async function afterQueued<T>(lent: Lent, work: () => Promise<T>): Promise<T> {
  let outcome: T | undefined;
  await ask(lent, {}, async (sink) => {
    outcome = await work();
    sink.ok({
      affectedRows: 0,
      changedRows: 0,
      insertId: 0,
      insertIds: [],
      serverStatus: 0,
      warningStatus: 0,
      info: '',
    });
  });
  return outcome as T;
}

export function explain(lent: Lent, request: Request): Promise<Explanation> {
  return inTurn(lent, () => lent.session.explain(request));
}

export async function page<Row>(
  lent: Lent,
  [request, decoding]: [Request, Decoding],
  wanted: PageOptions,
  onGathered?: ResultSink['onGathered'],
): Promise<RowsPage<Row>> {
  let cursor: string | null = null;
  const [rows, fields] = await ask<Row[]>(lent, decoding, async (sink) => {
    const found = await lent.session.page(request, wanted, onGathered);
    cursor = found.cursor;
    void sink.rows(found.rows, found.fields);
    sink.end(0);
  });
  return { rows, fields, cursor };
}

/** Each batch is a command of its own, so the loop can run other statements on the connection. Leaving it stops the read. */
export async function* stream<Row>(
  lent: Lent,
  [request, decoding]: [Request, Decoding],
  isWanted = (): boolean => true,
): AsyncGenerator<Row> {
  await inTurn(lent, async () => {});
  if (!isWanted()) return;
  let running: Promise<void> | undefined;
  const batches = pulled((give: (batch: Parameters<ResultSink['rows']>) => Promise<boolean>) => {
    const rows: ResultSink['rows'] = (...batch) => give(batch);
    running = lent.session.stream(request, { format: 'text packets', holdsAll: false, rows, end() {}, ok() {} });
    return running.catch(() => {});
  });
  try {
    for await (const batch of batches) {
      const [decoded] = await ask<Row[]>(lent, decoding, (sink) => (void sink.rows(...batch), sink.end(0)));
      for (const row of decoded) yield row;
    }
  } finally {
    await running?.catch((error) => afterQueued(lent, () => Promise.reject(error)));
  }
}

/** A generator hears that its reader has left only once it has given its next row, which may take long. This calls `stop` at once. */
export function stoppable<Row>(rows: AsyncGenerator<Row>, stop: () => void): AsyncGenerator<Row> {
  let asked: Promise<unknown> | undefined;
  const leave = (): void => {
    // If a row has been given since, `asked` has settled and comes first.
    if (asked)
      Promise.race([asked, Promise.resolve('waits')]).then(
        (first) => first === 'waits' && stop(),
        () => {},
      );
  };
  return {
    next: () => (asked = rows.next()),
    return: (value) => (leave(), rows.return(value)),
    throw: (error) => (leave(), rows.throw(error)),
    [Symbol.asyncIterator]() {
      return this;
    },
  } as AsyncGenerator<Row>;
}
