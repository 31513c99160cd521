export const MAX_CONNECTIONS = 8;

export type Parameter = string | number | bigint | null;

/** Column names are lower case. An integer may come as a string, number or bigint, but never rounded. */
export type Row = Record<string, Parameter>;

/** One connection. Each statement commits by itself, so a paused node never holds a lock. Placeholders are `?`. */
export interface Session {
  rows(sql: string, parameters?: readonly Parameter[]): Promise<Row[]>;
  /** Returns the number of rows matched. */
  change(sql: string, parameters?: readonly Parameter[]): Promise<number>;
  /** Adds to one row's `max_id`, queueing on the row's lock. Returns the new value, or undefined if no row matched. */
  add(addition: Addition): Promise<bigint | undefined>;
}

export type Clause = readonly [sql: string, parameters: readonly Parameter[]];

export interface Addition {
  readonly table: string;
  readonly by: bigint;
  /** Other assignments, which see the old `max_id`. */
  readonly set: Clause;
  readonly where: Clause;
}

export function additionSql({ table, by, set, where }: Addition, sumSql = 'max_id + ?'): Clause {
  return [`UPDATE ${table} SET ${set[0]}, max_id = ${sumSql} WHERE ${where[0]}`, [...set[1], by, ...where[1]]];
}

/** The database is healthy and the connection sound, but the work must start again. */
export class TryAgain extends Error {}

/**
 * When segmint_epochs was last written, by a record that a restore of the store doesn't take back. `wiped` is a record
 * that only a restart or new tables would have lost. `unknown` is one that was never kept here.
 */
export type LastWrite = number | 'wiped' | 'unknown';

/**
 * `duplicate` covers a key and a schema object that exist already. `refused` is what no retry can mend. `locked` is a
 * wait for a lock that the server gave up, which leaves the connection sound.
 */
export type ErrorKind = 'duplicate' | 'missing-table' | 'denied' | 'refused' | 'locked' | 'other';

export interface Finding {
  readonly check: string;
  readonly status: 'ok' | 'warning' | 'failed';
  readonly detail: string;
  readonly mend?: string;
}

/** All that differs between databases. */
export interface Dialect {
  /** The folder of sql/ that holds its migrations. */
  readonly name: string;
  /** Where the store is, with no password. */
  readonly location: string;
  /** An SQL expression for the database's clock, in Unix milliseconds. */
  readonly nowMsSql: string;
  /** An SQL expression that is 0 on a server that takes writes. */
  readonly readOnlySql: string;

  /** Runs `work` on one connection, which is dropped if `work` throws or `signal` aborts. Leaves no listener on `signal`. */
  session<T>(signal: AbortSignal, work: (sql: Session) => Promise<T>): Promise<T>;
  /**
   * Text that changes, and never changes back, whenever `tables` may have lost commits: on another server, after a
   * restart, or once one of them is created anew. Throws while that can't be told yet. Nodes of earlier releases
   * compute it too, and skip every tag if theirs differs.
   */
  incarnation(sql: Session, tables: readonly string[]): Promise<string>;
  /** Text that a restart leaves as it is, and that changes on another server or once `tables` are made or filled anew. */
  lineage(sql: Session, tables: readonly string[]): Promise<string>;
  lastWrite?(sql: Session, storeId: string): Promise<LastWrite>;
  /** For a database that keeps no record of its last write by itself. */
  noteWrite?(storeId: string, atMs: number): void;
  kindOf(error: unknown): ErrorKind;
  /** Checks the settings that keep a commit through a crash. */
  checkDurability(sql: Session): Promise<Finding[]>;
  close(): Promise<void>;
}
