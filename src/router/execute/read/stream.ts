import { invariant } from '../../../errors.js';
import { settle } from '../../../settle.js';
import { zip } from '../../../zip.js';
import type { Link, RowOptions } from '../../backend/link.js';
import type { Command } from '../../plan/command.js';
import type { MergeRead, ReadPlan } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import { namingShards, namingShardsOfSteps } from '../naming-shards.js';
import type { Shards } from '../shards.js';
import { type Batch, batches } from './batches.js';
import { sourcesOf, stepsOf } from './consistently.js';
import { streamFinish } from './finish.js';
import { Gathering } from './gather.js';
import { runRead } from './run-read.js';
import { commandOf } from './send.js';
import { streamMerge } from './stream-merge.js';
import { trueFields } from './true-fields.js';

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
  for await (const batch of streamSteps(plan.way, execution, options))
    yield { rows: batch.rows, fields: (fields ??= trueFields(plan.fields, batch.fields)) };
}

async function* streamSteps(
  way: ReadPlan['way'],
  execution: Execution,
  options: RowOptions | undefined,
): AsyncGenerator<Batch<unknown>> {
  const { shards } = execution;
  invariant(way.kind !== 'page', 'a page is not streamed');
  if (way.kind === 'single') return yield* streamOne(way.command, shards, options);
  const steps = stepsOf(way);
  for (const { nodes } of steps) for (const node of nodes) shards.touched.add(node);
  if (way.kind === 'finish' && way.name === 'one source' && !shards.transaction) {
    const nothingGathered = new Gathering(way, execution);
    return yield* streamOne(await commandOf(shards, way.last, (slot) => nothingGathered.textOf(slot)), shards, options);
  }
  const sources = sourcesOf(way);
  async function* merged(merge: MergeRead): AsyncGenerator<Batch<unknown>> {
    const links = new Map(zip(sources, await settle(sources.map((source) => shards.linkTo(source)))));
    yield* streamMerge(merge, execution, options, (source) => {
      const link = links.get(source);
      invariant(link, 'a stream is connected to each of its sources');
      return link;
    });
  }
  try {
    yield* shards.snapshot.stream(shards.transaction, sources, () =>
      way.kind === 'merge' ? merged(way) : streamFinish(way, execution, options),
    );
  } catch (error) {
    throw namingShardsOfSteps(error, steps);
  }
}

async function* streamOne(
  command: Command,
  { sources, touched }: Shards,
  options: RowOptions | undefined,
): AsyncGenerator<Batch<unknown>> {
  for (const node of command.nodes) touched.add(node);
  const leave = await sources.admit();
  let link: Link | undefined;
  try {
    link = await sources
      .get(command.source)
      .acquire('held')
      .catch((error) => Promise.reject<Link>(namingShards(error, command.nodes)));
    yield* batches(link, command, options);
  } finally {
    link?.release();
    leave();
  }
}
