import { settle } from '../../settle.js';
import type { Link } from '../backend/link.js';
import type { Call } from '../execute/call.js';
import { namingShards } from '../execute/naming-shards.js';
import { singleTarget } from '../plan/colocation.js';
import { type Command, commandFor } from '../plan/command.js';
import type { Prepared } from '../plan/prepared.js';
import type { Query } from '../sql/ast.js';
import { findAll } from '../sql/walk.js';
import { splitterOf } from './plan-across.js';
import { planSelect } from './plan-select.js';
import { batches } from './run/batches.js';
import { Finish } from './run/finish.js';
import { planMerge } from './run/merge.js';
import { asStep, nodesOf } from './run/send.js';
import { streamFinish } from './run/stream-finish.js';
import { streamMerge } from './run/stream-merge.js';
import { bySource, canInline } from './split/relation.js';

/** A SELECT's rows, a batch at a time. */
export async function* streamBatches(call: Call, prepared: Prepared<Query>): AsyncGenerator<unknown[]> {
  const routes = await call.route(prepared);
  const target = singleTarget(routes, call.shards.sources.first.name);
  const splitter = splitterOf(prepared);
  // Locks must be taken in order, and what needs the real table can't leave the transaction's connection.
  if (
    findAll(prepared.statement.root, 'query').some(({ lock }) => lock) ||
    (call.transaction && target && !splitter.canCopy)
  ) {
    return yield (await planSelect(prepared).run(call))[0] as unknown[];
  }
  if (target && !call.transaction) return yield* streamOne(call, commandFor(call.bound, prepared, target));

  const split = await splitter.split(call, routes);
  const nodes = nodesOf(split.relations.flatMap(({ branches }) => branches));
  for (const node of nodes) call.shards.touched.add(node);
  const finish = new Finish(call, splitter, split, true);
  if (call.transaction) return yield* streamFinish(call, finish);

  const merge = planMerge(call, splitter, split);
  if (
    merge &&
    (merge.keys.length === 0 || bySource(merge.relation.branches).every((part) => canInline(merge.relation, part)))
  ) {
    return yield* holding(call, nodes, (links) => streamMerge(call, merge, links));
  }
  if (finish.shipped.length === 0) return yield* streamOne(call, await asStep(call, finish.command()));
  yield* holding(call, [], () => streamFinish(call, finish));
}

function streamOne(call: Call, command: Command): AsyncGenerator<unknown[]> {
  const nodes = command.nodes.length > 0 ? command.nodes : [{ source: command.source, table: 'DUAL' }];
  return holding(call, nodes, async function* (links) {
    for await (const { rows } of batches(links.get(command.source)!, command, call.options)) yield rows;
  });
}

/** Connects to every source of `nodes` before the first row, so that one that is down is known at once. */
async function* holding(
  call: Call,
  nodes: Command['nodes'],
  use: (links: ReadonlyMap<string, Link>) => AsyncGenerator<unknown[]>,
): AsyncGenerator<unknown[]> {
  const { sources } = call.shards;
  const links = new Map<string, Link>();
  const connect = async (name: string): Promise<void> => {
    try {
      links.set(name, await sources.get(name).acquire('held'));
    } catch (error) {
      throw namingShards(
        error,
        nodes.filter(({ source }) => source === name),
      );
    }
  };
  for (const node of nodes) call.shards.touched.add(node);
  const leave = await sources.admit();
  try {
    await settle([...new Set(nodes.map(({ source }) => source))].map(connect));
    yield* use(links);
  } finally {
    for (const link of links.values()) link.release();
    leave();
  }
}
