import type { Job } from '../../router/shard-io.js';

/** The new shards that an old one gives rows to. */
export function newShardsOf({ state: { from, to }, kept }: Job, oldShard: number): number[] {
  const feeds = (shard: number): boolean => to.algorithm === 'jump' || shard % from.length === oldShard;
  return [...to.nodes.keys()].filter((shard) => shard >= kept && feeds(shard));
}
