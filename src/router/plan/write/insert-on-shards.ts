import { quoteName, sameName } from '../../../mysql/quote.js';
import { isDefined, nodeAt, placedAlike } from '../../catalog/table.js';
import type { Insert } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import { contains, isBuiltIn, isPortable } from '../../sql/portable.js';
import { inserting } from '../../sql/splice.js';
import type { Ref } from '../analysis.js';
import { commandFor, writeOf } from '../command.js';
import { ownValues } from '../own-values.js';
import type { Prepared } from '../prepared.js';
import type { Routes } from '../routes.js';
import { Block } from '../select/split/block.js';
import { anchoringsOf, placementOf } from '../select/split/colocation.js';
import { columnSql } from '../select/split/relation.js';
import { insertTarget } from './insert-target.js';
import { upsertEffectOf } from './key-effects.js';
import { lockingEdits, needsNoConversion } from './selection.js';
import { usesClock } from './session-state.js';
import type { SendStep } from './write-plan.js';

/**
 * INSERT ... SELECT as it stands, on each shard. That is exact when each row is made on the shard where it belongs, and
 * the router has nothing to give it or to check. The function gives undefined when a table that is read is not at hand.
 */
export function planInsertOnShards(
  prepared: Prepared<Insert>,
  ref: Ref,
): ((bound: Bound, routes: Routes) => SendStep | undefined) | undefined {
  const { statement, analysis, firstSource } = prepared;
  const { root } = statement;
  const { table } = ref;
  const block = root.query && !root.query.limit && !root.query.with && Block.ofQuery(analysis, root.query);
  if (!block || !isDefined(table) || !table.key || !isLeftToShards(prepared, ref)) return undefined;
  const { given, assigned } = insertTarget(statement, table);
  const { column } = table.key;
  const output = block.outputs[given.findIndex(({ name }) => sameName(name, column.name))];
  const key = output && block.outputTerm(output)?.column;
  const read = analysis.refs.filter((each) => each !== ref);
  if (!key || key.ref.table.link || key.column.nullable || !needsNoConversion(key.column, column)) return undefined;
  if (!placedAlike(key.ref.table, table) || read.some((each) => each.table === table)) return undefined;
  if (assigned.some((name) => sameName(name, column.name))) return undefined;

  const anchorings = anchoringsOf(block).filter(
    ({ anchor }) => block.isKeyOf(anchor, key) && block.staysInShardsOf(anchor),
  );
  // Every column is named, so that a definition that has just changed can't put the key in another.
  const names = given.map(({ name }) => quoteName(name)).join(', ');
  const edits = [
    ...(root.columns ? [] : [inserting(root.table.end, ` (${names}) `)]),
    ...block.starEdits(columnSql),
    ...lockingEdits(root),
  ];
  return (bound, routes) => {
    const placement = anchorings.map((each) => placementOf(each, read, routes, firstSource)).find(Boolean);
    const own = ownValues(analysis, bound, routes);
    const writes = placement?.targets.map(({ source, nodes, shard }) => {
      const target = { source, nodes: new Map([...nodes, [ref, nodeAt(table, shard)]]) };
      return writeOf(commandFor(bound, prepared, target, [...edits, ...own(nodes)]), [{ table, shard }]);
    });
    const clockSource = usesClock(root, [table]) ? writes?.[0]?.source : undefined;
    return writes && { kind: 'send', writes, clockSource, trial: undefined, keyChange: undefined };
  };
}

/** IDs, keys across shards, parents and reshards need each row to pass through the router. */
function isLeftToShards(prepared: Prepared<Insert>, ref: Ref): boolean {
  const { root } = prepared.statement;
  const { id, globalKeys, link, isParent, reshard, schema } = ref.table;
  if (id || globalKeys || link || isParent || reshard || upsertEffectOf(prepared, ref)) return false;
  const needsRouter = contains(
    root.onDuplicate,
    (node) =>
      node.kind === 'query' ||
      node.kind === 'variable' ||
      (node.kind === 'call' && !isBuiltIn(node) && node.name !== 'VALUES'),
  );
  const numbers = schema?.columns.some(({ autoIncrement }) => autoIncrement);
  return !needsRouter && !numbers && root.returning.length === 0 && isPortable(root.query);
}
