import { type Command, Option } from 'commander';
import { SegmintError } from '../../errors.js';
import { parseCount } from '../../limits.js';
import type { MoveWish, Plan, VerifyResult } from '../../reshard/index.js';
import { report } from '../report.js';
import { type Context, type ContextFlags, withContext } from '../reshard-context.js';
import { withPace } from '../reshard-pace.js';
import {
  adviceText,
  estimateText,
  finishText,
  type Moving,
  planText,
  rollbackText,
  statusText,
  switchText,
  verificationText,
} from '../reshard-text.js';
import { storeCommand, withSettings } from '../settings.js';

interface Flags extends ContextFlags {
  shards?: string;
  sources?: string;
  shardKey?: string;
  algorithm?: string;
  dryRun?: boolean;
  repair?: boolean;
  reads: string;
  yes?: boolean;
}

type Action = (context: Context, flags: Flags, ...words: (string | undefined)[]) => Promise<void>;

export function addReshard(program: Command): void {
  const parent = program.command('reshard').description('move live tables to another layout, or alter one online');
  const add = (usage: string, description: string, action: Action, { usesStore = false } = {}): Command => {
    const command = withSettings(storeCommand(parent, usage, description), 'shardFile');
    return command.action(() => {
      const flags = command.opts<Flags>();
      return withContext(flags, usesStore, (context) => action(context, flags, ...command.args));
    });
  };
  const to = '--to <path>';
  /** A command on the move that is under way. */
  const addStep = (name: string, description: string, action: Action, how = {}): Command =>
    add(`${name} [table]`, description, action, how).option(to, 'the target, if the shard file lacks its sources');
  const forOneTable = (flags: string, description: string): Option => new Option(flags, description).conflicts('to');

  withPace(add('plan', 'show what a move would do and what blocks it; changes nothing', plan)).requiredOption(
    to,
    'a shard file with the layout to move to',
  );
  withPace(add('start [table]', 'dual write, copy and verify; resumes when run again', start, { usesStore: true }))
    .option(to, 'a shard file with the layout to move to')
    .addOption(forOneTable('--shards <n>', 'for one table: how many shards it is to have'))
    .addOption(forOneTable('--sources <names>', 'where its new tables go, such as c,d (default: on all in turn)'))
    .addOption(forOneTable('--shard-key <column>', "its shard key (default: the shard file's)"))
    .addOption(forOneTable('--algorithm <name>', 'mod, jump, java-int, java-long or java-string'))
    .option('--dry-run', 'show what would move and the disk needed, and change nothing');
  withPace(
    add('alter <table> <clauses>', 'like start, but copies a table into an altered one', alter, { usesStore: true }),
  ).option('--dry-run', 'show the plan, and change nothing');
  addStep('status', 'show the phase, the progress and the next step', status);
  withPace(addStep('verify', 'compare the two layouts, and name the rows that differ', verify)).option(
    '--repair',
    'copy those rows again',
  );
  addStep('switch', 'send a share of the reads to the new layout', switchReads).requiredOption(
    '--reads <percent>',
    'from 0 to 100',
  );
  addStep('rollback', 'drop the new layout and keep every write; possible until finish', rollback);
  withPace(addStep('finish', 'write the new layout alone; old rows are kept', finish, { usesStore: true })).option(
    '--yes',
    'confirm: there is no rollback after it',
  );
  withPace(addStep('cleanup', 'remove the old rows', cleanup)).option('--yes', 'confirm: they are gone for good');
}

async function plan({ reshard, files, options }: Context, flags: Flags): Promise<void> {
  reportPlan(flags, (await reshard.planTarget(files, options)).plan, `start --to ${flags.to}`);
}

async function start(context: Context, flags: Flags, table?: string): Promise<void> {
  const { reshard, files, options } = context;
  if (table === undefined && flags.to !== undefined) {
    const { plan, wish } = await reshard.planTarget(files, options);
    return runPlan(context, flags, plan, wish, `start --to ${flags.to}`);
  }
  if (table === undefined || flags.shards === undefined)
    throw invalid('Give either --to with a shard file, or a table and --shards');
  const { shardKey, algorithm } = flags;
  const sources = flags.sources?.split(',').map((name) => name.trim());
  const wish = { shards: parseCount(flags.shards, 1e9, '--shards'), sources, shardKey, algorithm };
  const db = await context.open();
  if (flags.dryRun) {
    const estimate = await reshard.dryRunReshard(db, table, wish);
    return report(flags, estimate, estimateText(estimate));
  }
  const result = await reshard.startReshard(db, table, { ...wish, ...options });
  reportVerification(flags, await movingOf(context, table), result);
}

async function alter(context: Context, flags: Flags, table = '', clauses = ''): Promise<void> {
  const { plan, wish } = await context.reshard.planAlter(await context.open(), table, clauses, context.options);
  return runPlan(context, flags, plan, wish, 'alter without --dry-run');
}

async function runPlan(
  context: Context,
  flags: Flags,
  plan: Plan,
  wish: MoveWish | undefined,
  command: string,
): Promise<void> {
  const [member] = plan.tables;
  if (flags.dryRun || plan.blockers.length > 0 || !wish) return reportPlan(flags, plan, command);
  if (!member) return plan.first ? handOver(context, flags, plan.first) : reportPlan(flags, plan, command);
  console.error(planText(plan));
  const result = await context.reshard.startMove(await context.open(), wish, context.options);
  reportVerification(flags, await movingOf(context, undefined, member.table), result);
}

async function handOver({ reshard, open }: Context, flags: Flags, first: string): Promise<void> {
  const db = await open();
  await reshard.startMove(db, { targets: [], first });
  const advice = await reshard.adviceOnShardFile(db);
  report(flags, { tables: [], phase: 'none', ...advice }, adviceText(`Source ${first} is now the first.`, advice));
}

async function status(context: Context, flags: Flags, table?: string): Promise<void> {
  const { reshard } = context;
  const db = await context.open();
  if (table === undefined) {
    const tables = await reshard.reshardStatuses(db);
    return report(flags, { phase: tables[0]?.phase ?? 'none', tables }, statusText(tables));
  }
  const found = await reshard.reshardStatus(db, table);
  if (found.phase === 'none') return report(flags, found, `${table} is not being resharded. Shards: ${found.shards}`);
  report(flags, found, statusText([found], table));
}

async function verify(context: Context, flags: Flags, table?: string): Promise<void> {
  const moving = await movingOf(context, table);
  const options = { ...context.options, repair: flags.repair };
  reportVerification(flags, moving, await context.reshard.verifyReshard(await context.open(), moving.table, options));
}

async function switchReads(context: Context, flags: Flags, table?: string): Promise<void> {
  const moving = await movingOf(context, table);
  const readPercent = Number(/^(\d+(?:\.\d+)?)%?$/.exec(flags.reads)?.[1]);
  await context.reshard.switchReads(await context.open(), moving.table, readPercent);
  report(flags, { ...namesOf(moving), readPercent }, switchText(moving, readPercent));
}

async function rollback(context: Context, flags: Flags, table?: string): Promise<void> {
  const moving = await movingOf(context, table);
  const result = await context.reshard.rollBackReshard(await context.open(), moving.table, context.options);
  report(flags, { ...namesOf(moving), phase: 'none', ...result }, rollbackText(moving, result));
}

async function finish(context: Context, flags: Flags, table?: string): Promise<void> {
  const moving = await movingOf(context, table);
  confirm(flags, `There is no rollback after finishing ${moving.tables.join(', ')}`);
  await context.reshard.finishReshard(await context.open(), moving.table, { ...context.options, tags: context.tags });
  report(flags, { ...namesOf(moving), phase: 'finished' }, finishText(moving));
}

async function cleanup(context: Context, flags: Flags, table?: string): Promise<void> {
  const { reshard } = context;
  const db = await context.open();
  // A cleanup that was killed at its very end is run again, and must not look like a failure.
  if (table === undefined && (await reshard.movesUnderWay(db)).length === 0)
    return report(flags, { tables: [], phase: 'none' }, 'No reshard is under way, so there is nothing to clean up.');
  const moving = await movingOf(context, table);
  confirm(
    flags,
    `Cleanup removes the old rows of ${moving.tables.join(', ')} for good, and the triggers that reject programs without a router`,
  );
  await reshard.cleanUpReshard(db, moving.table, context.options);
  const advice = await reshard.adviceOnShardFile(db);
  report(
    flags,
    { ...namesOf(moving), phase: 'none', ...advice },
    adviceText(`The old rows of ${moving.tables.join(', ')} are gone.`, advice),
  );
}

/** The move that a table is part of. With no table named, the only one that is under way. */
async function movingOf(context: Context, named: string | undefined, member = named): Promise<Moving> {
  const moves = await context.reshard.movesUnderWay(await context.open());
  if (member === undefined && moves.length > 1)
    throw invalid(
      `${moves.length} reshards are under way. Name a table of one: ${moves.map(([table]) => table).join(' or ')}`,
    );
  const table = member ?? moves[0]?.[0];
  if (table === undefined) throw new SegmintError('SEGMINT_CONFLICT', 'No reshard is under way');
  const tables = moves.find((move) => move.includes(table)) ?? [table];
  return { table, tables, argument: (named === undefined && moves.length === 1 ? '' : ` ${table}`) + context.toFlag };
}

function namesOf({ table, tables }: Moving): Pick<Moving, 'table' | 'tables'> {
  return { table, tables };
}

function confirm({ yes }: Flags, warning: string): void {
  if (!yes) throw invalid(`${warning}. Add --yes to go ahead`);
}

function invalid(message: string): SegmintError {
  return new SegmintError('SEGMINT_INVALID_ARGUMENT', message);
}

function reportPlan(flags: Flags, plan: Plan, command: string): void {
  report(flags, plan, planText(plan, command));
  if (plan.blockers.length > 0) process.exitCode = 1;
}

function reportVerification(flags: Flags, moving: Moving, result: VerifyResult): void {
  report(flags, { ...namesOf(moving), ...result }, verificationText(moving, result, flags.repair));
  if (!result.verified) process.exitCode = 1;
}
