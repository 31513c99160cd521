import type { Flavor } from './flavor.js';

/** The server variables that `replicationGroup` reads. A server without the plugin has none of them. */
export const GROUP_VARIABLES_SQL = `SHOW GLOBAL VARIABLES
  WHERE Variable_name IN ('group_replication_group_name', 'group_replication_single_primary_mode')`;

/** The name of the group, if every member of it takes writes. They certify each other's, and so act as one server. */
export function replicationGroup(variables: ReadonlyMap<string, string>): string | undefined {
  const isMultiPrimary = variables.get('group_replication_single_primary_mode') === 'OFF';
  return (isMultiPrimary && variables.get('group_replication_group_name')) || undefined;
}

/** Assignments for a session that must read the present: not cached statistics, nor a member that lags its group. */
export function freshReadSettings({ product, version }: Flavor, group: string | undefined): string[] {
  if (product === 'mariadb' || version < 80_000) return [];
  return ['information_schema_stats_expiry = 0', ...(group ? ["group_replication_consistency = 'BEFORE'"] : [])];
}
