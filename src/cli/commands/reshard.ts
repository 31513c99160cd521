import type { Command } from 'commander';
import { SegmintError } from '../../errors.js';
import { parseCount } from '../../limits.js';
import type * as Reshard from '../../reshard/index.js';
import type { Router } from '../../router/index.js';
import type { Store } from '../../store/store.js';
import { hasStore, type StoreSettings, withStore } from '../open-store.js';
import { report, type Reporting } from '../report.js';
import { countersOf, tagStoreOf } from '../reshard-store.js';
import { estimateText, rollbackText, statusText, verificationText } from '../reshard-text.js';
import { type Settings, storeCommand, withSettings } from '../settings.js';

interface Flags extends StoreSettings, Reporting, Pick<Settings, 'shardFile'> {
  shards: string;
  sources?: string;
  shardKey?: string;
  algorithm?: string;
  dryRun?: boolean;
  repair?: boolean;
  reads: string;
  rate?: string;
  yes?: boolean;
}

interface Context {
  readonly reshard: typeof Reshard;
  readonly db: Router;
  readonly store: Store | undefined;
  readonly options: { rate: number | undefined; onProgress: (line: string) => void };
}

type Action = (context: Context, table: string, flags: Flags) => Promise<void>;

export function addReshard(program: Command): void {
  const parent = program.command('reshard').description('split a live table, or give it more shards');
  const add = (name: string, description: string, action: Action, { usesStore = false } = {}): Command =>
    withSettings(storeCommand(parent, `${name} <table>`, description), 'shardFile').action(
      (table: string, flags: Flags) =>
        // The other commands must work while the store is down.
        usesStore && hasStore(flags)
          ? withStore(flags, (store) => run(action, table, flags, store))
          : run(action, table, flags),
    );
  const rate = ['--rate <rows>', 'the most rows to read in a second, or 0 for no limit (default: 20000)'] as const;

  add('start', 'dual write, copy and verify; resumes when run again', start, { usesStore: true })
    .requiredOption('--shards <n>', 'how many shards the table is to have')
    .option('--sources <names>', 'where the new tables go, such as c,d (default: table i on source i mod their number)')
    .option('--shard-key <column>', "for an unsplit table (default: the shard file's)")
    .option('--algorithm <name>', 'for an unsplit table: mod, jump, java-int, java-long or java-string')
    .option('--dry-run', 'show what would move and the disk needed, and change nothing')
    .option(...rate);
  add('status', 'show the phase and progress', status);
  add('verify', 'compare the two layouts, and name the rows that differ', verify)
    .option('--repair', 'copy those rows again')
    .option(...rate);
  add('switch', 'send a share of the reads to the new layout', switchReads).requiredOption(
    '--reads <percent>',
    'from 0 to 100',
  );
  add('rollback', 'drop the new layout and keep every write; possible until finish', rollback);
  add('finish', 'write the new layout alone; old rows are kept', finish, { usesStore: true })
    .option('--yes', 'confirm: there is no rollback after it')
    .option(...rate);
  add('cleanup', 'remove the old rows', cleanup)
    .option('--yes', 'confirm: they are gone for good')
    .option(...rate);
}

async function run(action: Action, table: string, flags: Flags, store?: Store): Promise<void> {
  const config = flags.shardFile;
  if (!config)
    throw new SegmintError('SEGMINT_BAD_CONFIG', 'Name the shard file with --shard-file or SEGMINT_SHARD_FILE');
  const rate = flags.rate === undefined ? undefined : flags.rate === '0' ? 0 : parseCount(flags.rate, 1e9, '--rate');
  const [reshard, { createRouter }] = await Promise.all([
    import('../../reshard/index.js'),
    import('../../router/index.js'),
  ]);
  const db = await createRouter({
    config,
    ids: store && countersOf(store),
    onWarning: console.error,
    reshardOnly: true,
  });
  await action({ reshard, db, store, options: { rate, onProgress: console.error } }, table, flags).finally(() =>
    db.end(),
  );
}

async function start({ reshard, db, options }: Context, table: string, flags: Flags): Promise<void> {
  const { shardKey, algorithm } = flags;
  const sources = flags.sources?.split(',').map((name) => name.trim());
  const wish = { shards: parseCount(flags.shards, 1e9, '--shards'), sources, shardKey, algorithm };
  if (!flags.dryRun)
    return reportVerification(table, flags, await reshard.startReshard(db, table, { ...wish, ...options }));
  const estimate = await reshard.dryRunReshard(db, table, wish);
  report(flags, estimate, estimateText(estimate));
}

async function status({ reshard, db }: Context, table: string, flags: Flags): Promise<void> {
  const found = await reshard.reshardStatus(db, table);
  if (found.phase === 'none') return report(flags, found, `${table} is not being resharded. Shards: ${found.shards}`);
  report(flags, found, statusText(found));
}

async function verify({ reshard, db, options }: Context, table: string, flags: Flags): Promise<void> {
  reportVerification(table, flags, await reshard.verifyReshard(db, table, { ...options, repair: flags.repair }));
}

async function switchReads({ reshard, db }: Context, table: string, flags: Flags): Promise<void> {
  const readPercent = Number(/^(\d+(?:\.\d+)?)%?$/.exec(flags.reads)?.[1]);
  await reshard.switchReads(db, table, readPercent);
  report(flags, { table, readPercent }, `${readPercent}% of the reads of ${table} now try the new layout.`);
}

async function rollback({ reshard, db, options }: Context, table: string, flags: Flags): Promise<void> {
  const result = await reshard.rollBackReshard(db, table, options);
  report(flags, { table, phase: 'none', ...result }, rollbackText(table, result));
}

async function finish({ reshard, db, store, options }: Context, table: string, flags: Flags): Promise<void> {
  confirm(flags, `There is no rollback after finishing ${table}`);
  await reshard.finishReshard(db, table, { ...options, tags: store && tagStoreOf(store) });
  const next = `Bring the shard file up to date. The old rows are kept until: segmint reshard cleanup ${table} --yes`;
  report(flags, { table, phase: 'finished' }, `${table} is on its new layout. ${next}`);
}

async function cleanup({ reshard, db, options }: Context, table: string, flags: Flags): Promise<void> {
  confirm(
    flags,
    `Cleanup removes the old rows of ${table} for good, and the triggers that reject programs without a router`,
  );
  await reshard.cleanUpReshard(db, table, options);
  report(flags, { table, phase: 'none' }, `The old rows of ${table} are gone.`);
}

function confirm({ yes }: Flags, warning: string): void {
  if (!yes) throw new SegmintError('SEGMINT_INVALID_ARGUMENT', `${warning}. Add --yes to go ahead`);
}

function reportVerification(table: string, flags: Flags, result: Reshard.VerifyResult): void {
  report(flags, { table, ...result }, verificationText(table, result, flags.repair));
  if (!result.verified) process.exitCode = 1;
}
