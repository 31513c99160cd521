import { hasCode, invariant, messageOf } from '../../errors.js';
import type { Database } from '../../mysql/database.js';
import { isMysqlError } from '../../mysql/errors.js';
import { missingRights } from '../../mysql/rights.js';
import { Look, type ShardFile, type ShardIo, shardIoOf } from '../../router/shard-io.js';
import { withDeadline } from '../../waiting.js';
import type { PaceOptions } from '../job/pace.js';
import { type Comparison, compareLayouts } from './compare-layouts.js';
import { describeWish, emptyPlan, type Plan } from './describe-wish.js';
import type { ShardFiles } from './shard-files.js';
import type { MoveWish } from './target.js';

const answerWithinMs = 10_000;

/** Compares the recorded layout with a target's shard file, and changes nothing. `wish` is what to start. */
export function planTarget(files: ShardFiles, options: PaceOptions): Promise<{ plan: Plan; wish?: MoveWish }> {
  const { target } = files;
  invariant(target, 'a plan has a target');
  return Look.at(files.joined, async (look) => {
    const outages = await Promise.all(look.sources.all.map(outageOf));
    const blockers = [...files.conflicts, ...outages.flat()];
    try {
      const io = shardIoOf({ runtime: await look.cluster() });
      const comparison = await compare(io, target);
      const plan = await describeWish(io, comparison.wish, options);
      const notes = [...notesOf(files, target, comparison, io), ...(await unrecoverable(io, target)), ...plan.notes];
      // A source that is down fails each check that needs it, and is named once.
      const others = plan.blockers.filter(
        (blocker) => outages.flat().length === 0 || !/ is unavailable: /.test(blocker),
      );
      return {
        plan: {
          ...plan,
          notes,
          blockers: [...blockers, ...misspellings(comparison), ...hastyHandOver(comparison.wish, io), ...others],
        },
        wish: comparison.wish,
      };
    } catch (error) {
      if (blockers.length === 0) throw error;
      return { plan: { ...emptyPlan, blockers, notes: ['Until that is mended, the other checks cannot be made.'] } };
    }
  });
}

async function outageOf(source: Database): Promise<string[]> {
  try {
    await withDeadline(answerWithinMs, () => source.control('DO 1'));
    return [];
  } catch (error) {
    const cause = hasCode(error, 'SEGMINT_UNAVAILABLE') ? (error.cause ?? error) : error;
    const cure = isMysqlError(cause, 'ER_BAD_DB_ERROR')
      ? `run CREATE DATABASE ${source.database} there`
      : 'start its server, or correct its URL or its account';
    return [`Source ${source.name} can't be used: ${messageOf(cause)}; ${cure}`];
  }
}

async function compare(io: ShardIo, target: ShardFile): Promise<Comparison> {
  const plain = await io.first.control<{ name: string }[]>(
    `SELECT table_name AS name FROM information_schema.tables
      WHERE table_schema = DATABASE() AND table_type <> 'VIEW' AND LEFT(table_name, 8) <> 'segmint_' ORDER BY 1`,
  );
  const recorded = [...io.knownTables().values()].filter(({ schema }) => schema);
  return compareLayouts(
    recorded,
    plain.map(({ name }) => name),
    io.first.name,
    target,
  );
}

/** A slip in a name would otherwise undo the split of the table that was meant. */
function misspellings({ absent, rejoined }: Comparison): string[] {
  if (absent.length === 0 || rejoined.length === 0) return [];
  return [
    `The target lists the missing ${named('table', absent)}, and leaves out ${rejoined.join(', ')}; correct the spelling, or write "shards: 1" for what is to be unsplit`,
  ];
}

/** With no table to move, `start` hands the records over at once, and no phase finds the nodes that lack the source. */
function hastyHandOver({ targets, first }: MoveWish, io: ShardIo): string[] {
  if (targets.length > 0 || !first) return [];
  const tables = [...io.knownTables().values()];
  if (tables.some(({ reshard }) => reshard))
    return [`Source ${first} can't become the first while a move is under way; end that`];
  if (tables.some(({ nodes, schema }) => schema && nodes.some(({ source }) => source === first))) return [];
  return [`Source ${first} would be the first, and hold no table; put a table on it, or keep ${io.first.name} first`];
}

/** The command does without this right, but a node that has several sources does not start. */
async function unrecoverable(io: ShardIo, target: ShardFile): Promise<string[]> {
  const names = io.file.sources.size > 1 ? [...target.sources.keys()] : [];
  const missing = await Promise.all(names.map((name) => missingRights((sql) => io.source(name).control(sql))));
  const lacking = names.filter((_, at) => missing[at]?.includes('XA_RECOVER_ADMIN'));
  if (lacking.length === 0) return [];
  return [`The nodes need XA_RECOVER_ADMIN on ${named('source', lacking)}, which this account lacks. Grant it first.`];
}

function notesOf(files: ShardFiles, target: ShardFile, comparison: Comparison, io: ShardIo): string[] {
  const { wish, unlisted, absent } = comparison;
  const left = [...files.joined.sources.keys()].filter((name) => !target.sources.has(name));
  const { database = io.first.database } = files.joined;
  const nextDatabase =
    target.database ?? decodeURIComponent(new URL([...target.sources.values()][0] ?? '').pathname.slice(1));
  const moving = [...io.knownTables().values()].filter(({ reshard }) => reshard).map(({ name }) => name);
  return [
    moving.length > 0 && `See segmint reshard status for the move of ${moving.join(', ')}, which has not ended.`,
    files.newSources.length > 0 &&
      `Add ${named('source', files.newSources)} to the shard file of every node now, after the others. Running nodes read it again by themselves, but need a restart for a new environment variable.`,
    unlisted.length > 0 && `The target does not list ${unlisted.join(', ')}, which means unsplit on its first source.`,
    absent.length > 0 && `The target lists ${named('table', absent)}, which the database lacks. Check the spelling.`,
    wish.first &&
      `Source ${wish.first} becomes the first, so the unlisted tables and the recorded layouts move there too.`,
    nextDatabase !== database &&
      `Under the target, callers would see the database as ${nextDatabase}. To keep its name, add "database: ${database}".`,
    left.length > 0 && `The nodes need ${named('source', left)} until the cleanup.`,
  ].filter((note) => typeof note === 'string');
}

function named(noun: string, names: readonly string[]): string {
  return `${noun}${names.length > 1 ? 's' : ''} ${names.join(', ')}`;
}
