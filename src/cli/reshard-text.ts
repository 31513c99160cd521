import { groupBy } from '../group-by.js';
import type { Estimate, FileAdvice, Plan, ReshardStatus, RollbackResult, VerifyResult } from '../reshard/index.js';
import { nextStep } from '../reshard/next-step.js';
import { formatBytes, formatSpan } from '../server/status/format.js';
import { formatTable } from './report.js';

/** The move that a command acts on. */
export interface Moving {
  /** Any of its tables. */
  readonly table: string;
  readonly tables: readonly string[];
  /** What a later command needs in order to act on it: nothing, or a space and more words. */
  readonly argument: string;
}

/** `command` is the one that carries the plan out, unless that is happening. */
export function planText(plan: Plan, command?: string): string {
  const { tables, groups, diskBytes, seconds, notes, blockers, phase } = plan;
  const disk = Object.entries(diskBytes)
    .filter(([, bytes]) => bytes > 0)
    .map(([source, bytes]) => `${formatBytes(bytes)} on ${source}`);
  const rows = tables.map(({ table, from, to, rows, rowsToMove }) => {
    return { Table: table, Now: from, Target: to, Rows: rows ?? '?', 'To copy': rowsToMove ?? '?' };
  });
  const figures = [
    ...groups.map((group) => `Tied by foreign keys: ${group.join(', ')}`),
    tables.length > 1 && 'All of the tables cut over at one moment.',
    disk.length > 0 && `More disk until the cleanup: about ${disk.join(', ')}.`,
    plan.rows > 0 && `Time: about ${formatSpan(seconds.start)} to start, and ${formatSpan(seconds.finish)} to finish.`,
  ];
  const count = blockers.length === 1 ? '1 thing blocks' : `${blockers.length} things block`;
  const verdict =
    blockers.length > 0
      ? [`${count} the move:`, ...blockers.map((blocker) => `- ${blocker}`)]
      : tables.length === 0 && !plan.first
        ? ['Every table is where the target says. There is nothing to move.']
        : [command && `Nothing blocks the move. Next: segmint reshard ${phase ? 'status' : command}`];
  const paragraphs = [
    phase ? [`This move is under way, in phase ${phase}.`] : [rows.length > 0 && formatTable(rows)],
    phase ? [] : figures,
    notes,
    verdict,
  ];
  return paragraphs.map(linesOf).filter(Boolean).join('\n\n');
}

export function estimateText(estimate: Estimate): string {
  const { table, shards, algorithm, shardKey, rows, rowsToMove, moves, diskBytes } = estimate;
  return [
    `${table} would go from ${shards.from} to ${shards.to} shards, by ${algorithm} of ${shardKey}.`,
    `About ${rowsToMove} of ${rows} rows would move.`,
    ...(moves.length > 0 ? [formatTable(moves)] : []),
    ...Object.entries(diskBytes).map(
      ([source, bytes]) => `Source ${source} needs about ${Math.ceil(bytes / 1e6)} MB more disk.`,
    ),
  ].join('\n');
}

/** `named` is the table that was asked about. */
export function statusText(statuses: readonly ReshardStatus[], named?: string): string {
  const moves = [...groupBy(statuses, ({ move }) => move).values()];
  const texts = moves.map((tables) => {
    const [{ table, phase, readPercent, isRunning, failure }] = tables;
    const sum = (figure: (each: ReshardStatus) => number | null): number =>
      tables.reduce((all, each) => all + (figure(each) ?? NaN), 0);
    const [copied, total, rate] = [
      sum((each) => each.rowsCopied),
      sum((each) => each.rowsTotal),
      Math.max(...tables.map((each) => each.rowsPerSecond)),
    ];
    const speed = rate > 0 ? `, ${rate} rows/s, ${Math.ceil((total - copied) / rate)} s left` : '';
    const queued = sum((each) => each.queuedRepairs);
    return linesOf([
      ...tables.map(({ table, shards, phase }) => `${table}: ${shards.from} to ${shards.to} shards, phase ${phase}`),
      `Copied: ${copied} of ${total} rows${speed}`,
      `Repairs queued: ${Number.isNaN(queued) ? 'unknown' : queued}`,
      `Reads switched: ${readPercent}%`,
      `Last progress: ${Math.min(...tables.map((each) => each.secondsSinceProgress))} s ago`,
      ...new Set(tables.map(({ objection }) => objection)),
      failure && `The last command failed: ${failure}`,
      isRunning ? 'A command is running.' : nextStep(phase, named || moves.length > 1 ? ` ${table}` : '', readPercent),
    ]);
  });
  return texts.join('\n\n') || 'No reshard is under way.';
}

export function verificationText({ tables, argument }: Moving, result: VerifyResult, triedRepair = false): string {
  const { verified, rows, repaired, differenceCount, differences } = result;
  // A row that was refused would be refused again.
  const remedy =
    triedRepair || differences.some(({ problem }) => problem)
      ? `Correct those rows and verify again, or run: segmint reshard rollback${argument}`
      : `To copy them again: segmint reshard verify${argument} --repair`;
  return linesOf([
    repaired > 0 && `Repaired ${repaired} rows.`,
    ...differences.map(
      ({ kind, table: node, row, problem }) =>
        `${kind} in ${node}: ${JSON.stringify(row)}${problem ? ` (${problem})` : ''}`,
    ),
    verified
      ? `${subject(tables)} verified: ${rows} rows compared. ${nextStep('verified', argument)}`
      : `Verification failed: ${differenceCount} rows differ. ${remedy}`,
  ]);
}

export function switchText({ tables, argument }: Moving, percent: number): string {
  return `${percent}% of the reads of ${tables.join(', ')} now try the new layout. ${nextStep('verified', argument, percent)}`;
}

export function finishText({ tables, argument }: Moving): string {
  return linesOf([
    `${subject(tables)} on the new layout. The old rows are kept, and the nodes need their sources, until the cleanup.`,
    nextStep('finished', argument),
  ]);
}

/** `done` says what has made the shard file old. */
export function adviceText(done: string, { first, outdated, unused }: FileAdvice): string {
  return linesOf([
    done,
    outdated.length > 0 &&
      `Next: bring the nodes' shard file up to date for ${outdated.join(', ')}. A target file will do as it is.`,
    unused.length > 0 &&
      `No table uses ${unused.join(' or ')} now. Before you shut such a source down, restart the nodes with a file that lacks it, and has ${first} first.`,
  ]);
}

export function rollbackText({ tables }: Moving, { leftBehind }: RollbackResult): string {
  return linesOf([
    `${subject(tables)} back on the old layout, with every write.`,
    leftBehind.length > 0 &&
      `These unused copies could not be reached. Drop them if their server returns: ${leftBehind.join(', ')}`,
  ]);
}

function subject(tables: readonly string[]): string {
  return `${tables.join(', ')} ${tables.length > 1 ? 'are' : 'is'}`;
}

function linesOf(lines: readonly (string | false | null | undefined)[]): string {
  return lines.filter(Boolean).join('\n');
}
