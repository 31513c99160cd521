import type { Flavor } from './flavor.js';

/** A database, as far as reading its definitions and our own small tables needs one. */
export interface Database {
  readonly name: string;
  /** Its name on its server. */
  readonly database: string;
  /** Known once it has answered. */
  readonly flavor: Flavor;
  /** Runs our own SQL, which may be several statements, and gives the rows with nothing rounded. */
  control<Rows = unknown>(sql: string): Promise<Rows>;
}
