import type { Flavor } from '../../mysql/flavor.js';
import type { Table } from '../catalog/table.js';

/** What planning must know besides a statement and its tables. */
export interface Surroundings {
  /** Where the tables live that the shard file does not list. */
  readonly firstSource: string;
  readonly flavor: Flavor;
  /** Whether the client asked for IGNORE_SPACE. */
  readonly ignoresSpace?: boolean;
  /** Whether the session's time zone may have an hour that comes twice. */
  readonly clocksGoBack?: boolean;
  /** The listed tables, for the foreign keys that lead from a statement's own to them. */
  readonly listed?: ReadonlyMap<string, Table>;
}
