import type mysql from 'mysql2';
import type { Value } from '../../mysql/quote.js';
import type { WriteHeader } from '../execute/header.js';
import type { ResultSink } from '../session/result-sink.js';
import { inTurn } from './reading.js';
import type { Lent } from './session-pool.js';

const write = /^\s*(?:INSERT|UPDATE|DELETE|REPLACE)\b/i;
/** Several statements, names as parameters, or rows to decode. */
const needsDriver = /;|\?\?|RETURNING/i;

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
  const plain = !connection.config.queryFormat && params.every(isPlain);
  // A copy, since mysql2 lets a caller fill the array anew as soon as the call has returned.
  const request = plain ? { sql, values: [...params] } : { sql: connection.format(sql, params) };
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
