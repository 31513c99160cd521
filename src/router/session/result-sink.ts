import type { Column } from '../../mysql/protocol/column.js';
import type { RowPackets } from '../../mysql/protocol/packet-run.js';
import type { Limits } from '../execute/execution.js';
import type { WriteHeader } from '../execute/header.js';

/** Where a statement's result goes. Rows are MySQL's own packets, so those that need no work pass through undecoded. */
export interface ResultSink extends Pick<Limits, 'onGathered'> {
  readonly format: 'text packets' | 'binary packets';
  /** Whether the caller keeps every row in this process. If not, a long result comes in batches and has no limit. */
  readonly holdsAll: boolean;
  /** Set when the rows are for the statement's own use, and not the caller's. */
  readonly isInternal?: boolean;
  /** Asks the client for a file of its own. Undefined if it sends none. */
  readonly readFile?: ((name: string) => AsyncIterable<Buffer>) | undefined;
  /** Called once or more. The next batch waits for the promise, if there is one. If that gives false, the statement is stopped. */
  rows(rows: readonly RowPackets[], columns: readonly Column[], hasMore?: boolean): Promise<boolean> | void;
  /** After the last rows. `hasMore` says that another result of the same statement follows, as in a CALL. */
  end(warnings: number, hasMore?: boolean): void;
  /** The end of a statement that gives no rows. */
  ok(header: WriteHeader): void;
}
