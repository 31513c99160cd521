import { SegmintError } from '../../../errors.js';
import { settle } from '../../../settle.js';
import { type Answer, asBytes, type RowOptions } from '../../backend/link.js';
import { nodeAt } from '../../catalog/table.js';
import type { Command } from '../../plan/command.js';
import { explained, type Explanation } from '../../plan/explanation.js';
import type { FoundShards, Lookup, LookupPlan } from '../../plan/lookups.js';
import type { Plan } from '../../plan/plan.js';
import type { Execution } from '../execution.js';
import { rowsMatched, type WriteHeader } from '../header.js';
import type { Shards } from '../shards.js';
import { shardsOfStored } from '../write/stored-keys.js';
import { byHiddenTable } from './entry.js';

/** A value that so many rows have is on most shards anyway. */
const maxEntries = 50_000;
export const everywhere: FoundShards = new Map();

type Read = (command: Command) => Promise<Answer<Buffer[][]>>;

/** Finds a statement's shards by the entries of its keys, and runs it there. */
export async function runLookup(
  plan: LookupPlan,
  execution: Execution,
  options: RowOptions | undefined,
): Promise<Answer> {
  const { shards } = execution;
  const [first] = plan.lookups;
  let gaveRows = false;
  const pass = options?.overflow;
  const noting: typeof options = pass
    ? { ...options, overflow: (...part) => ((gaveRows = true), pass(...part)) }
    : options;
  const runOn = async (found: FoundShards): Promise<Answer> => {
    if (gaveRows) throw new SegmintError('SEGMINT_CONFLICT', 'A table changed while its rows were being sent');
    return execution.run(await planFor(plan, found, execution), noting);
  };

  // The rows of one parent are together, but a snapshot may have the older ones where the parent was then.
  const mayBeApart = first?.isOfAncestor && !first.lock && shards.transaction?.hasWritten;
  if (first && plan.isOfOneRow && !mayBeApart) {
    // No other row has the value. So if the row is where its entry last put it, no snapshot or lock is needed.
    const [command] = await commandsFor(first, '');
    const seesLatest = !shards.transaction || (shards.transaction.lacksSnapshot && !first.lock);
    const read: Read = (each) => (seesLatest ? shards.read(each, asBytes, true) : shards.readCommitted(each, asBytes));
    const [entries] = command ? await read(command) : [[]];
    if (entries.length === 0 && first.isOfAncestor) return runOn(everywhere);
    if (entries.length > 0 || seesLatest) {
      const answer = await runOn(new Map([[first.use, await shardsIn(first, entries, command)]]));
      if (entries.length === 0 || gaveRows || hasMetRow(plan, answer)) return answer;
    }
  }
  return withShardsFound(plan, shards, runOn);
}

/** Gives `runOn` the shards that hold the values, in the snapshot or under the locks that make that stay true. */
export async function withShardsFound<T>(
  plan: LookupPlan,
  shards: Shards,
  runOn: (found: FoundShards) => Promise<T>,
): Promise<T> {
  const { lookups } = plan;
  const readLatest: Read = (command) => shards.readCommitted(command, asBytes);
  const read: Read = (command) => shards.read(command, asBytes);
  if (plan.isImpatient) return runOn(everywhere);
  if (lookups[0]?.lock) return shards.atomically(async () => runOn(await findShards(lookups, read)));
  // Entries and rows must be of one moment.
  if (shards.transaction?.lacksSnapshot || lookups.some((lookup) => isNewerThanSnapshot(lookup, shards)))
    return runOn(everywhere);

  // A first look tells which sources the snapshot will probably need.
  const sources = new Set<string>();
  const latest = await findShards(lookups, (command) => (sources.add(command.source), readLatest(command)));
  for (const { table, use } of lookups)
    for (const shard of latest.get(use) ?? table.nodes.keys()) sources.add(nodeAt(table, shard).source);
  const readInSnapshot = async (): Promise<T> => {
    const found = await findShards(lookups, read);
    // A transaction sees a row that it has changed as it is now, with a value that it may have got since the snapshot.
    return runOn(shards.transaction?.hasWritten ? inEither(found, latest) : found);
  };
  return shards.inOneSnapshot(readInSnapshot, [...sources]);
}

export async function explainLookup(plan: LookupPlan, execution: Execution): Promise<Explanation> {
  const commands: Command[] = [];
  const lookups = plan.lookups.map((lookup) => ({ ...lookup, lock: '' as const }));
  const found = await findShards(lookups, (command) => {
    commands.push(command);
    return execution.shards.readCommitted(command, asBytes);
  });
  const rest = await execution.explain(await planFor(plan, found, execution));
  const { steps } = explained('', commands);
  return {
    plan: `look up ${lookups.map(({ key }) => key.name).join(' and ')}, then ${rest.plan}`,
    steps: [...steps, ...rest.steps],
  };
}

function planFor({ bound, options }: LookupPlan, found: FoundShards, execution: Execution): Promise<Plan> {
  execution.foundShards = found;
  return execution.plan(bound, options);
}

async function findShards(lookups: readonly Lookup[], read: Read): Promise<FoundShards> {
  const found = new Map<string, number[]>();
  for (const lookup of lookups) {
    const commands = await commandsFor(lookup, lookup.lock);
    const answers: Answer<Buffer[][]>[] = [];
    // Locks are taken in the order of the sources, so that two statements can't deadlock across them.
    if (lookup.lock) for (const command of commands) answers.push(await read(command));
    else answers.push(...(await settle(commands.map(read))));
    const entries = answers.flatMap(([rows]) => rows);
    const isComplete =
      !lookup.isOfAncestor ||
      entries.length >= new Set(lookup.values.map((value) => JSON.stringify(value.map(({ sql }) => sql)))).size;
    if (entries.length < maxEntries && isComplete) found.set(lookup.use, await shardsIn(lookup, entries, commands[0]));
  }
  return found;
}

async function commandsFor({ key, values }: Lookup, lock: Lookup['lock']): Promise<Command[]> {
  const keys = values.map((value) => value.map((part) => part.key));
  const placed = await byHiddenTable(key, values, keys);
  const commands = Array.from(placed, ([node, here]) => {
    const tests = key.parts.map(
      (_, part) => `part_${part} IN (${[...new Set(here.map((value) => value[part]?.sql))]})`,
    );
    const sql = `SELECT owner FROM ${node.table} FORCE INDEX (PRIMARY) WHERE ${tests.join(' AND ')} LIMIT ${maxEntries} ${lock}`;
    return { source: node.source, nodes: [node], sql };
  });
  return commands.sort((a, b) => (a.source < b.source ? -1 : 1));
}

/** Without an entry, a shard beside the hidden table gives the empty answer. That source is known to be up. */
async function shardsIn(
  { table }: Lookup,
  entries: readonly Buffer[][],
  asked: Command | undefined,
): Promise<number[]> {
  if (entries.length === 0)
    return [
      Math.max(
        table.nodes.findIndex(({ source }) => source === asked?.source),
        0,
      ),
    ];
  return [...new Set(await shardsOfStored(table, entries.flat()))].sort((a, b) => a - b);
}

function inEither(some: FoundShards, others: FoundShards): FoundShards {
  const both = new Map<string, number[]>();
  for (const [use, shards] of some) {
    const more = others.get(use);
    if (more)
      both.set(
        use,
        [...new Set([...shards, ...more])].sort((a, b) => a - b),
      );
  }
  return both;
}

function hasMetRow({ bound }: LookupPlan, answer: Answer): boolean {
  const [outcome] = answer;
  const isCounted = Array.isArray(outcome) || bound.statement.root.kind === 'update';
  return (isCounted ? rowsMatched(answer) : (outcome as WriteHeader).affectedRows) > 0;
}

/** Whether the transaction's snapshot may be from before the key had every row. */
function isNewerThanSnapshot({ table, key }: Lookup, { transaction, layout }: Shards): boolean {
  const then = (transaction?.firstLayout ?? layout).tables.get(table.name);
  return !then?.keyTables?.some(({ id, state }) => id === key.record?.id && state === 'ready');
}
