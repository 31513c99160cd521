import type { Command } from 'commander';
import { SegmintError } from '../../errors.js';
import { MAX_BLOCK, parseCount, toId, toTag } from '../../limits.js';
import { MAX_DAY_DIGITS } from '../../numbering/numbering.js';
import { type LegacyNames, unadoptable } from '../../store/legacy/legacy-counter.js';
import type { Tag, TagSettings } from '../../store/tags/tag-settings.js';
import { type StoreSettings, withStore } from '../open-store.js';
import { formatTable, report, type Reporting } from '../report.js';
import { storeCommand } from '../settings.js';

type Common = StoreSettings & Reporting;
type CreateFlags = Omit<TagSettings, 'step' | 'daily'> & { step?: string; daily?: string; zone?: string };

const ORDERED = 'a later request always gets a larger ID, at the cost of a database round trip';

export function addTag(program: Command): void {
  const tag = program.command('tag').description('create, inspect and move tags');

  storeCommand(tag, 'create <tag>', 'create a tag, or change its step or max')
    .option('--start <n>', 'the first ID (default: 1)')
    .option('--step <n>', 'the smallest block that a node leases (default: 1000)')
    .option('--max <n>', 'the last ID, such as 2147483647 for an INT column')
    .option('--ordered', ORDERED)
    .option('--daily <digits>', 'IDs are the date and a counter of this many digits, which starts again each day')
    .option('--zone <name>', 'the time zone of a daily tag, such as Asia/Shanghai (default: UTC)')
    .option('--scrambled', 'IDs reveal neither their order nor how many there are')
    .option('--never-used', 'this name has never issued an ID, so it need not skip forward after a recent restore')
    .action((name: string, flags: Common & CreateFlags) => {
      const settings = toSettings(flags);
      return withStore(flags, async ({ tags }) => reportTag(flags, await tags.put(toTag(name), settings)));
    });

  storeCommand(tag, 'decode <tag> <id>', 'print the counter behind a scrambled ID').action(
    async (name: string, id: string, flags: Common) => {
      const decoded = await withStore(flags, ({ tags }) => tags.decode(toTag(name), toId(id, 'id')));
      report(flags, decoded, String(decoded.counter));
    },
  );

  storeCommand(tag, 'list', 'list the tags').action(async (flags: Common) => {
    const tags = await withStore(flags, (store) => store.tags.list());
    report(flags, { tags }, tags.length > 0 ? formatTags(tags) : 'There are no tags');
  });

  storeCommand(tag, 'show <tag>', "show a tag's settings and counter").action((name: string, flags: Common) =>
    withStore(flags, async ({ tags }) => reportTag(flags, await tags.get(toTag(name)))),
  );

  storeCommand(tag, 'advance <tag> <to>', 'move a tag forward, and wait until no node will issue a lower ID')
    .option('--forget <node>', 'dismiss a dead node; may be repeated', collect)
    .action((name: string, to: string, flags: Common & { forget?: string[] }) =>
      withStore(flags, async (store) => {
        console.error('Waiting for every node to confirm');
        reportTag(flags, await store.advance(name, to, flags.forget));
      }),
    );

  storeCommand(tag, 'adopt <tag>', 'start a tag above the IDs of legacy tables, a sequence or a Redis counter')
    .requiredOption(
      '--from <url>',
      'the MySQL, PostgreSQL, Oracle or Redis database that holds them; may be repeated',
      collect,
    )
    .option('--table <name>', 'a table, or in MySQL a pattern such as "t_order_*"')
    .option('--column <name>', 'the ID column (default: the one that the database fills, or "id")')
    .option('--sequence <name>', "a PostgreSQL or Oracle sequence (default: the column's own)")
    .option('--key <name>', "a Redis counter's key (default: the tag's name, as typed)")
    .option('--ordered', ORDERED)
    .action(adoptTag);
}

async function adoptTag(
  name: string,
  flags: Common & LegacyNames & { from: string[]; ordered?: boolean },
): Promise<void> {
  const { adopt } = await import('../../store/legacy/adopt.js');
  const { isRedisUrl, readLegacy } = await import('../../store/legacy/legacy.js');
  const onlyRedis = flags.from.every(isRedisUrl);
  if (flags.key !== undefined && !flags.from.some(isRedisUrl)) throw unadoptable('--key is for a redis:// URL');
  if (onlyRedis && (flags.table ?? flags.sequence) !== undefined) throw unadoptable('Redis has no tables. Use --key');
  const names = { ...flags, key: flags.key ?? name };
  const counters = (await Promise.all(flags.from.map((url) => readLegacy(url, names)))).flat();
  const tag = await withStore(flags, (store) => adopt(store, name, counters, flags.ordered));
  reportTag(flags, tag);
  console.error(`Adopted ${counters.map((counter) => counter.name).join(', ')}.`);
  const counter = flags.from.every((url) => /^(mysql|mariadb):/i.test(url)) ? 'AUTO_INCREMENT' : 'the sequence';
  const rule = onlyRedis ? 'Nothing may draw from that key' : `No writer may leave this column to ${counter}`;
  console.error(`${rule} from now on: its IDs would land in leased blocks.`);
  if (!tag.ordered) console.error('ID order is no longer insertion order. Only a tag made with --ordered keeps it.');
}

function toSettings({ step, daily, zone, ...rest }: CreateFlags): TagSettings {
  if (zone !== undefined && daily === undefined)
    throw new SegmintError('SEGMINT_INVALID_ARGUMENT', '--zone needs --daily');
  return {
    ...rest,
    step: step === undefined ? undefined : parseCount(step, MAX_BLOCK, 'step'),
    daily: daily === undefined ? undefined : { digits: parseCount(daily, MAX_DAY_DIGITS, 'daily digits'), zone },
  };
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function reportTag(flags: Reporting, tag: Tag): void {
  report(flags, tag, formatTags([tag]));
}

function formatTags(tags: Tag[]): string {
  const [hasDaily, hasScrambled] = [tags.some((tag) => tag.daily), tags.some((tag) => tag.scrambled)];
  return formatTable(
    tags.map(({ daily, scrambled = false, ...tag }) => ({
      ...tag,
      used: `${(tag.used * 100).toFixed(1)}%`,
      ...(hasDaily && { daily: daily ? `${daily.digits} digits, ${daily.zone}` : false }),
      ...(hasScrambled && { scrambled }),
    })),
  );
}
