import { isDeepStrictEqual } from 'node:util';
import { sameName } from '../../mysql/quote.js';
import {
  isSplit,
  type Node,
  nodeName,
  type ShardFile,
  type TableRecord,
  type TableRule,
} from '../../router/shard-io.js';
import type { MoveWish, Target } from './target.js';

export interface Comparison {
  readonly wish: MoveWish;
  /** Tables that move though the target does not list them. */
  readonly unlisted: readonly string[];
  /** Those of them that are split or broadcast now. */
  readonly rejoined: readonly string[];
  /** Tables that the target lists, and that don't exist. */
  readonly absent: readonly string[];
}

/**
 * What must move for the tables to be where a shard file says. `recorded` are those with a layout, and `plain` the
 * names of the users' tables on `first`, the present first source. As in any shard file, one that is not listed lives whole
 * on the file's first source.
 */
export function compareLayouts(
  recorded: readonly TableRecord[],
  plain: readonly string[],
  first: string,
  target: ShardFile,
): Comparison {
  const [nextFirst = first] = target.sources.keys();
  const present = new Map<string, TableRule>(recorded.map((rule) => [rule.name, rule]));
  const shards = new Set(recorded.flatMap(nodesOf).map(nodeName));
  for (const name of plain)
    if (!present.has(name) && !shards.has(nodeName({ source: first, table: name })))
      present.set(name, whole(name, first));
  const onLeftSources = new Set(
    recorded.filter((table) => sourcesOf(table).some((source) => !target.sources.has(source))).map(({ name }) => name),
  );
  const targets = [...present.values()].flatMap((now): Target[] => {
    const wanted = inheriting(target.tables.get(now.name) ?? whole(now.name, nextFirst), now);
    return isPlacedAs(now, wanted) && !onLeftSources.has(now.name) ? [] : [wanted];
  });
  return {
    wish: { targets, first: nextFirst === first ? undefined : nextFirst },
    unlisted: targets.map(({ name }) => name).filter((name) => !target.tables.has(name)),
    rejoined: recorded
      .filter(({ name, nodes }) => nodes.length > 1 && !target.tables.has(name))
      .map(({ name }) => name),
    absent: [...target.tables.keys()].filter((name) => !present.has(name)),
  };
}

/** Where a table has rows, or the hidden tables of its keys. */
export function sourcesOf(table: TableRecord): string[] {
  return [...nodesOf(table).map(({ source }) => source), ...(table.keyTables ?? []).flatMap(({ sources }) => sources)];
}

function nodesOf({ nodes, reshard }: TableRecord): readonly Node[] {
  return reshard ? [...reshard.from, ...reshard.to.nodes] : nodes;
}

function whole(name: string, source: string): TableRule {
  return { name, broadcast: false, nodes: [{ source, table: name }], acceptUnique: [] };
}

/** A file that says nothing of the algorithm or of the IDs agrees with what is recorded. */
function inheriting(wanted: TableRule, now: TableRule): TableRule {
  const keepsKey = isSplit(now) && sameName(wanted.shardKey ?? '', now.shardKey);
  return {
    ...wanted,
    algorithm: wanted.algorithm ?? (keepsKey ? now.algorithm : undefined),
    id: wanted.id ?? (now.id?.automatic ? undefined : now.id),
  };
}

function isPlacedAs(now: TableRule, wanted: TableRule): boolean {
  const facts = (rule: TableRule): unknown[] => [
    isSplit(rule) ? rule.nodes.map(nodeName) : rule.nodes.map(nodeName).sort(),
    isSplit(rule) && [rule.parent, rule.shardKey?.toLowerCase(), rule.algorithm],
    rule.id && !rule.id.automatic ? [rule.id.column.toLowerCase(), rule.id.tag] : undefined,
  ];
  return isDeepStrictEqual(facts(now), facts(wanted));
}
