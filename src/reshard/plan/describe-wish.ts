import { isSplit, type Job, type Phase, type ShardIo, type TableRule } from '../../router/shard-io.js';
import { defaultRowsPerSecond, type PaceOptions } from '../job/pace.js';
import { findMove } from '../job/state.js';
import { Strain } from '../job/strain.js';
import { type Estimate, estimate } from './estimate.js';
import { grants, planMove } from './plan-move.js';
import type { MoveWish } from './target.js';

/** What a move would do, and what stands in its way. */
export interface Plan {
  readonly tables: readonly PlannedTable[];
  /** The tables that foreign keys tie together. */
  readonly groups: readonly (readonly string[])[];
  readonly rows: number;
  readonly rowsToMove: number;
  /** What each source needs on top of what it uses now, until the cleanup. */
  readonly diskBytes: Readonly<Record<string, number>>;
  /** For `start`, which copies and verifies, and for `finish`, which verifies again. */
  readonly seconds: { readonly start: number; readonly finish: number };
  /** The source that is to hold the records, if that is another. */
  readonly first?: string | undefined;
  /** Set if this very move has been started. */
  readonly phase?: Phase;
  readonly notes: readonly string[];
  /** Each ends with its cure. */
  readonly blockers: readonly string[];
}

export interface PlannedTable {
  readonly table: string;
  readonly from: string;
  readonly to: string;
  /** Null if they could not be counted. */
  readonly rows: number | null;
  readonly rowsToMove: number | null;
}

export const emptyPlan: Plan = {
  ...{ tables: [], groups: [], rows: 0, rowsToMove: 0, diskBytes: {} },
  ...{ seconds: { start: 0, finish: 0 }, notes: [], blockers: [] },
};

/** What one copier manages with no limit, on the low side. */
const mostRowsPerSecond = 50_000;
const mostBytesPerSecond = 20e6;
/** A command waits for routers to learn of each phase, and makes or changes each table in turn. */
const fixedSeconds = 4;
const secondsPerShard = 0.1;

export async function describeWish(io: ShardIo, wish: MoveWish, options: PaceOptions): Promise<Plan> {
  const [target] = wish.targets;
  const begun = target && (await findMove(io, target.name));
  if (begun && grants(begun, wish))
    return { ...emptyPlan, tables: begun.jobs.map((job) => tableOf(job)), phase: begun.phase };

  const { move, groups, blockers } = await planMove(io, wish);
  const jobs = move?.jobs ?? [];
  // A table whose new layout is refused outright would keep its other blockers for the next run.
  const unplanned = groups.flat().filter((name) => !jobs.some(({ table }) => table.name === name));
  const inPlace = await Promise.all(unplanned.map(async (name) => io.knownTables().get(name) ?? io.readUnlisted(name)));
  for (const blocker of (await planMove(io, { targets: inPlace })).blockers.all) blockers.add(blocker);
  const estimates = new Map<Job, Estimate>();
  for (const job of jobs) {
    // What blocks a table may also keep its rows from being placed.
    const found = await estimate(job).catch((error) => (blockers.all.length > 0 ? undefined : Promise.reject(error)));
    if (found) estimates.set(job, found);
  }
  const notes: string[] = [];
  const strain = await new Strain(move?.sources ?? [], io.file.sources, options, (line) =>
    notes.push(`${line}.`),
  ).look();
  if (strain) notes.push(`The copier would crawl now: ${strain}.`);
  return {
    tables: jobs.map((job) => tableOf(job, estimates.get(job))),
    groups: groups.filter((group) => group.length > 1),
    ...totalsOf([...estimates.values()], options),
    first: wish.first,
    notes,
    blockers: blockers.all.map(({ message }) => message),
  };
}

function tableOf({ table, after, state }: Job, { rows, rowsToMove }: Partial<Estimate> = {}): PlannedTable {
  const to = placementText(after) + (state.altered ? ', altered' : '');
  return { table: table.name, from: placementText(table), to, rows: rows ?? null, rowsToMove: rowsToMove ?? null };
}

function totalsOf(
  estimates: readonly Estimate[],
  { rate = defaultRowsPerSecond }: PaceOptions,
): Pick<Plan, 'rows' | 'rowsToMove' | 'diskBytes' | 'seconds'> {
  const sum = (figure: (each: Estimate) => number): number => estimates.reduce((all, each) => all + figure(each), 0);
  const diskBytes: Record<string, number> = {};
  for (const [source, bytes] of estimates.flatMap((each) => Object.entries(each.diskBytes)))
    diskBytes[source] = (diskBytes[source] ?? 0) + bytes;
  const pass = sum(({ rows, diskBytes }) =>
    Math.max(
      rows / Math.min(rate || Infinity, mostRowsPerSecond),
      Object.values(diskBytes).reduce((all, bytes) => all + bytes, 0) / mostBytesPerSecond,
    ),
  );
  const overhead = fixedSeconds + secondsPerShard * sum(({ shards }) => shards.from + shards.to);
  return {
    rows: sum(({ rows }) => rows),
    rowsToMove: sum(({ rowsToMove }) => rowsToMove),
    diskBytes,
    seconds: { start: Math.ceil(overhead + 2 * pass), finish: Math.ceil(overhead + pass) },
  };
}

function placementText(rule: TableRule): string {
  const on = `on ${[...new Set(rule.nodes.map(({ source }) => source))].join(', ')}`;
  if (!isSplit(rule)) return `${rule.broadcast ? 'broadcast' : 'unsplit'} ${on}`;
  const by = rule.parent ? `with ${rule.parent}` : `by ${rule.algorithm} of ${rule.shardKey}`;
  return `${rule.nodes.length} shards ${by} ${on}`;
}
