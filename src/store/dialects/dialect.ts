export const MAX_CONNECTIONS = 8;

export type Parameter = string | number | bigint | null;

/** Column names are lower case. An integer may come as a string, number or bigint, but never rounded. */
export type Row = Record<string, Parameter>;

/** One connection. Each statement commits by itself, so a paused node never holds a lock. Placeholders are `?`. */
export interface Session {
  rows(sql: string, parameters?: readonly Parameter[]): Promise<Row[]>;
  /** Returns the number of rows matched. */
  change(sql: string, parameters?: readonly Parameter[]): Promise<number>;
}

/** `duplicate` covers a key and a schema object that exist already. `refused` is what no retry can mend. */
export type ErrorKind = 'duplicate' | 'missing-table' | 'denied' | 'refused' | 'other';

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

  /** Runs `work` on one connection, which is dropped if `work` throws or `signal` aborts. */
  session<T>(signal: AbortSignal, work: (sql: Session) => Promise<T>): Promise<T>;
  /**
   * Text that changes, and never changes back, whenever `tables` may have lost commits: on another server, after a
   * restart, or once one of them is created anew. Throws while that can't be told yet.
   */
  incarnation(sql: Session, tables: readonly string[]): Promise<string>;
  kindOf(error: unknown): ErrorKind;
  /** Checks the settings that keep a commit through a crash. */
  checkDurability(sql: Session): Promise<Finding[]>;
  close(): Promise<void>;
}
