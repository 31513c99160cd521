import type mysql from 'mysql2';
import type { RowOptions } from '../backend/link.js';
import type { WriteHeader } from '../execute/header.js';

/** Where a statement's result goes. The library has two kinds, and a network port needs only one more. */
export interface ResultSink {
  /** How the driver is to decode rows. With `asBytes`, each value is as MySQL sent it. */
  readonly options: RowOptions | undefined;
  /** Whether a SELECT's rows may come in many batches, so that memory stays bounded. Otherwise they come in one. */
  readonly takesBatches: boolean;
  /** The next batch waits for the promise, if there is one. If that gives false, the statement is stopped. */
  rows(rows: unknown[], fields: mysql.FieldPacket[]): Promise<boolean> | void;
  /** The end of a statement that gives no rows. */
  ok(header: WriteHeader): void;
}
