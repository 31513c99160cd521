import type { Destination, ReshardState, TableRecord } from './table.js';

export function isFinished({ phase }: ReshardState): boolean {
  return phase === 'finished' || phase === 'cleaning';
}

/** Whether the runner may be about to lock the table, so that routers should hold new work back for it. */
export function isGated({ phase, renamingTo }: ReshardState): boolean {
  if (renamingTo) return true;
  return phase === 'preparing' || phase === 'finishing' || phase === 'cleaning' || phase === 'rolling-back';
}

export function moveIdOf({ move, job }: ReshardState): string {
  return move ?? job;
}

/** The tables that share a cutover, in order of name, which is the order to lock their records in. */
export function membersOf<T extends TableRecord>(tables: Iterable<T>, state: ReshardState): T[] {
  return [...tables]
    .filter(({ reshard }) => reshard && moveIdOf(reshard) === moveIdOf(state))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** How many old tables are also the new layout's first shards. */
export function keptBy({ whole, from }: ReshardState): number {
  return whole || from.length === 1 ? 0 : from.length;
}

/** A record as the cutover leaves it. Each field is named, since a stored destination lacks those that are undefined. */
export function placedAt<T extends TableRecord>(record: T, to: Destination): T {
  const { nodes, shardKey, algorithm, id, parent, link, broadcast = false } = to;
  return { ...record, nodes, shardKey, algorithm, id, parent, link, broadcast, orphans: link && 'possible' };
}
