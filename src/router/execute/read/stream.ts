import { invariant } from '../../../errors.js';
import { groupBy } from '../../../group-by.js';
import { settle } from '../../../settle.js';
import type { Link, RowOptions } from '../../backend/link.js';
import type { Command } from '../../plan/command.js';
import type { ReadPlan } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import { namingShards } from '../naming-shards.js';
import type { Shards } from '../shards.js';
import { type Batch, batches } from './batches.js';
import { streamFinish } from './finish.js';
import { Gathering } from './gather.js';
import { runRead } from './run-read.js';
import { commandOf } from './send.js';
import { streamMerge } from './stream-merge.js';
import { trueFields, withTrueFields } from './true-fields.js';

/** A SELECT's rows, a batch at a time. There is at least one batch. */
export async function* streamRead(
  plan: ReadPlan,
  execution: Execution,
  options: RowOptions | undefined,
): AsyncGenerator<Batch<unknown>> {
  if (plan.readsWhole) {
    const [rows, fields] = await runRead(plan, execution, options);
    return yield { rows: rows as unknown[], fields };
  }
  let fields;
  for await (const batch of streamSteps(plan.way, execution, withTrueFields(plan.fields, execution.driver, options)))
    yield { rows: batch.rows, fields: (fields ??= trueFields(plan.fields, batch.fields)) };
}

async function* streamSteps(
  way: ReadPlan['way'],
  execution: Execution,
  options: RowOptions | undefined,
): AsyncGenerator<Batch<unknown>> {
  const { shards } = execution;
  invariant(way.kind !== 'page', 'a page is not streamed');
  const streamOne = (command: Command): AsyncGenerator<Batch<unknown>> =>
    holding(shards, [command], (linkTo) => batches(linkTo(command.source), command, options));
  if (way.kind === 'single') return yield* streamOne(way.command);
  if (way.kind === 'merge')
    return yield* holding(shards, way.steps, (linkTo) => streamMerge(way, execution, options, linkTo));

  for (const { nodes } of [way.last, ...way.inputs.flatMap(({ steps }) => steps)])
    for (const node of nodes) shards.touched.add(node);
  if (shards.transaction) return yield* streamFinish(way, execution, options);
  if (way.name !== 'one source') return yield* holding(shards, [], () => streamFinish(way, execution, options));
  const nothingGathered = new Gathering(way, execution);
  yield* streamOne(await commandOf(shards, way.last, (slot) => nothingGathered.textOf(slot)));
}

/** Connects to the source of every step before the first row, so that one that is down is known at once. */
async function* holding(
  { sources, touched }: Shards,
  steps: readonly Pick<Command, 'source' | 'nodes'>[],
  use: (linkTo: (source: string) => Link) => AsyncGenerator<Batch<unknown>>,
): AsyncGenerator<Batch<unknown>> {
  const links = new Map<string, Link>();
  const connect = async ([name, own]: [string, typeof steps]): Promise<void> => {
    const nodes = own.flatMap((step) => step.nodes);
    for (const node of nodes) touched.add(node);
    try {
      links.set(name, await sources.get(name).acquire('held'));
    } catch (error) {
      throw namingShards(error, nodes);
    }
  };
  const leave = await sources.admit();
  try {
    await settle([...groupBy(steps, ({ source }) => source)].map(connect));
    yield* use((source) => {
      const link = links.get(source);
      invariant(link, 'a stream is connected to each of its sources');
      return link;
    });
  } finally {
    for (const link of links.values()) link.release();
    leave();
  }
}
