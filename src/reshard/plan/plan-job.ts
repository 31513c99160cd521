import { invariant, SegmintError } from '../../errors.js';
import { sameName } from '../../mysql/quote.js';
import {
  type Algorithm,
  algorithms,
  followsParent,
  type Job,
  maxShards,
  type Node,
  refuse,
  type ShardIo,
} from '../../router/shard-io.js';
import { conflict, currentTable } from '../job/state.js';
import type { MoveWish } from './target.js';

export interface Wish {
  shards: number;
  /** Where the new tables go, in turn. By default table i goes on source i mod the number of sources. */
  sources?: readonly string[] | undefined;
  /** For an unsplit table. By default, the shard file's. */
  shardKey?: string | undefined;
  algorithm?: string | undefined;
}

const otherLayouts = 'segmint reshard start --to reaches any layout';

/** The layout that `--shards` and its options stand for. */
export async function wishFor(io: ShardIo, name: string, wish: Wish): Promise<MoveWish> {
  const table = await currentTable(io, name);
  if (table.reshard) throw conflict(`${name} is already being resharded; see segmint reshard status`);
  const { nodes, schema } = table;
  const { shards } = wish;
  if (table.broadcast) refuse(`resharding the broadcast table ${name} by --shards; ${otherLayouts}`);
  if (followsParent(table)) refuse(`resharding ${name} alone; it moves with its parent ${table.parent}`);
  if (!Number.isInteger(shards) || shards <= nodes.length || shards > maxShards) {
    throw invalid(`${name} has ${nodes.length} shards, so --shards must be from ${nodes.length + 1} to ${maxShards}`);
  }
  if (wish.algorithm !== undefined && !algorithms.includes(wish.algorithm as Algorithm)) {
    throw invalid(`--algorithm must be one of ${algorithms.join(', ')}`);
  }
  const unknown = wish.sources?.find((source) => !io.hasSource(source));
  if (unknown !== undefined) throw invalid(`The shard file has no source ${unknown}`);

  const inFile = io.file.tables.get(name);
  const rule = table.key ? table : (inFile ?? table);
  const shardKey = wish.shardKey ?? rule.shardKey ?? table.shardKey;
  if (shardKey === undefined) throw invalid(`${name} has no shardKey in the shard file; give --shard-key`);
  const asked = { ...table, shardKey, algorithm: (wish.algorithm as Algorithm | undefined) ?? rule.algorithm };
  const { algorithm, column } = io.shardKeyOf(asked, schema);
  if (table.key) {
    if (!sameName(shardKey, table.shardKey) || algorithm !== table.key.algorithm) {
      refuse(`changing the shard key or algorithm of the split table ${name} by --shards; ${otherLayouts}`);
    }
    if (algorithm !== 'jump' && shards % nodes.length !== 0) {
      refuse(
        `${nodes.length} to ${shards} shards under ${algorithm}, which moves rows between existing tables; use a multiple of ${nodes.length}. Or ${otherLayouts}`,
      );
    }
  }

  const kept = table.key ? nodes : [];
  const all = [...io.file.sources.keys()];
  const [, prefix = `${name}_`, digits = ''] = (table.key && /^(.*\D)0(0*)$/.exec(nodes[0]?.table ?? '')) || [];
  const added = Array.from({ length: shards - kept.length }, (_, at): Node => {
    const shard = kept.length + at;
    const source = wish.sources?.length ? wish.sources[at % wish.sources.length] : all[shard % all.length];
    invariant(source, 'a shard file has a source');
    return { source, table: prefix + String(shard).padStart(digits.length + 1, '0') };
  });
  const to = { nodes: [...kept, ...added], shardKey: column.name, algorithm, id: rule.id ?? table.id };
  return { targets: [{ ...table, ...to }] };
}

/** Whether a job that is under way is the one wished for. */
export function givesShards({ state: { to, from } }: Job, { shards, sources, shardKey, algorithm }: Wish): boolean {
  return (
    shards === to.nodes.length &&
    sameName(shardKey ?? to.shardKey ?? '', to.shardKey) &&
    (algorithm ?? to.algorithm) === to.algorithm &&
    to.nodes
      .slice(from.length > 1 ? from.length : 0)
      .every(({ source }, at) => !sources?.length || source === sources[at % sources.length])
  );
}

function invalid(message: string): SegmintError {
  return new SegmintError('SEGMINT_INVALID_ARGUMENT', message);
}
