import type { Flavor } from '../../mysql/flavor.js';

/** What planning must know besides a statement and its tables. */
export interface Surroundings {
  /** Where the tables live that the shard file does not list. */
  readonly firstSource: string;
  readonly flavor: Flavor;
  /** The caller's `flags` option for mysql2. */
  readonly driverFlags?: readonly string[] | undefined;
}
