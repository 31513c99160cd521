import type mysql from 'mysql2';
import type { Value } from '../../mysql/quote.js';
import type { WriteHeader } from '../execute/header.js';
import type { ResultSink } from '../session/result-sink.js';
import type { Request } from '../session/session.js';
import { inTurn } from './reading.js';
import type { Lent } from './session-pool.js';

const write = /^\s*(?:INSERT|UPDATE|DELETE|REPLACE)\b/i;
/** Several statements, names as parameters, or rows to decode. */
const needsDriver = /;|\?\?|RETURNING/i;

const listsRows = /^[^?#'"]*\bVALUES \?$/i;

/** A plain write gives no rows for mysql2 to decode, and saves a tenth of its time by going straight to the session. */
export function isDirectWrite(sql: unknown, params: unknown): sql is string {
  return (
    typeof sql === 'string' && Array.isArray(params) && params.length > 0 && write.test(sql) && !needsDriver.test(sql)
  );
}

export async function writeDirectly(
  lent: Lent,
  sql: string,
  params: unknown[],
): Promise<[mysql.ResultSetHeader, undefined]> {
  const { connection, session } = lent;
  const request = (!connection.config.queryFormat && withValues(sql, params)) || {
    sql: connection.format(sql, params),
  };
  const sink = new HeaderSink();
  await inTurn(lent, () => session.run(request, sink));
  const { affectedRows, insertId, info, warningStatus, changedRows, insertIds = [] } = sink.header as WriteHeader;
  const header = {
    fieldCount: 0,
    affectedRows,
    insertId,
    info,
    serverStatus: session.status,
    warningStatus,
    changedRows,
    insertIds,
  };
  return [header as unknown as mysql.ResultSetHeader, undefined];
}

/** Keeps plain values out of the text, which spares scanning it. They are copied, since a caller may refill its arrays at once. */
function withValues(sql: string, params: unknown[]): Request | undefined {
  if (params.every(isPlain)) return { sql, values: [...params] };
  const [rows] = params;
  const width = Array.isArray(rows) && Array.isArray(rows[0]) ? rows[0].length : 0;
  if (width === 0 || params.length > 1 || !listsRows.test(sql)) return undefined;
  const values: Value[] = [];
  for (const row of rows as unknown[]) {
    if (!Array.isArray(row) || row.length !== width || !row.every(isPlain)) return undefined;
    for (const value of row) values.push(value);
  }
  const tuple = `(${'?,'.repeat(width - 1)}?)`;
  return { sql: sql.slice(0, -1) + `${tuple},`.repeat(values.length / width - 1) + tuple, values };
}

function isPlain(value: unknown): value is Value {
  return typeof value === 'string' || Number.isFinite(value) || typeof value === 'bigint' || value === null;
}

class HeaderSink implements ResultSink {
  readonly format = 'text packets';
  readonly holdsAll = true;
  header: WriteHeader | undefined;

  rows(): void {}

  end(): void {}

  ok(header: WriteHeader): void {
    this.header = header;
  }
}
