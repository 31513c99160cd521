import { type Answer, asBytes, type Link, type RowOptions } from '../../backend/link.js';
import type { Command } from '../../plan/command.js';
import type { FinishRead, Input, Step } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import type { Shards } from '../shards.js';
import { type Batch, batches } from './batches.js';
import { sourcesOf } from './consistently.js';
import { Gathering, type RawRow } from './gather.js';
import { Scratch } from './scratch.js';
import { commandOf } from './send.js';
import { Spool } from './spool.js';

export async function runFinish(
  plan: FinishRead,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  const { shards } = execution;
  const gathering = await gatherAll(plan, execution);
  const command = await commandOf(shards, plan.last, (slot) => gathering.textOf(slot));
  if (gathering.gathered.size === 0) return shards.read(command, options);
  // A prepared statement would keep the tables that are about to be dropped.
  return onScratch(plan, shards, gathering, (link) => shards.readOn(link, command, { ...options, once: true }));
}

/**
 * Copies rows to the finishing source batch by batch, so that no limit on gathered rows applies, and streams its
 * answer. A transaction's own connections are free again before the first row comes.
 */
export async function* streamFinish(
  plan: FinishRead,
  execution: Execution,
  options: RowOptions | undefined,
): AsyncGenerator<Batch<unknown>> {
  const { shards } = execution;
  let scratch: Scratch | undefined;
  const load = async (): Promise<[Link, Command]> => {
    await scratch?.release();
    scratch = undefined;
    const gathering = new Gathering(plan, execution);
    await gathering.readSmall();
    const commandFor = (step: Step): Promise<Command> => commandOf(shards, step, (slot) => gathering.textOf(slot));
    const last = await commandFor(plan.last);
    const copies: Copy[] = [];
    for (const input of gathering.missing) {
      for (const step of input.steps)
        copies.push({ input, command: await commandFor(step), link: await shards.linkTo(step.source) });
    }
    scratch = await Scratch.open(plan, shards);
    await copyAll(copies, scratch, execution);
    await scratch.seal(gathering.gathered);
    return [scratch.link, last];
  };
  try {
    const [link, last] = await shards.inOneSnapshot(load, sourcesOf(plan));
    yield* batches(link, last, options);
  } finally {
    await scratch?.release();
  }
}

interface Copy {
  readonly input: Input;
  readonly command: Command;
  readonly link: Link;
}

async function copyAll(copies: readonly Copy[], scratch: Scratch, execution: Execution): Promise<void> {
  const copy = async (some: readonly Copy[]): Promise<void> => {
    for (const { input, command, link } of some)
      for await (const batch of batches<RawRow>(link, command, asBytes)) await scratch.add(input, batch);
  };
  const own = copies.filter(({ link }) => link === scratch.link);
  // These go first, since filling the tables changes the connection's mode and time zone.
  await scratch.whileBusy(new Spool(execution.shards.sources.get(scratch.link.source.name)), () => copy(own));
  await copy(copies.filter((each) => !own.includes(each)));
}

export async function gatherAll(plan: FinishRead, execution: Execution): Promise<Gathering> {
  const gathering = new Gathering(plan, execution);
  await gathering.readSmall();
  await gathering.readRest();
  return gathering;
}

/** Gives `use` a connection on which what was gathered is in temporary tables. */
export async function onScratch<T>(
  plan: FinishRead,
  shards: Shards,
  { gathered }: Gathering,
  use: (link: Link) => Promise<T>,
): Promise<T> {
  const scratch = await Scratch.open(plan, shards);
  try {
    await scratch.seal(gathered);
    return await use(scratch.link);
  } finally {
    void scratch.release();
  }
}
