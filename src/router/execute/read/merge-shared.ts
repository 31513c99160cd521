import { settle } from '../../../settle.js';
import type { Answer, RowOptions } from '../../backend/link.js';
import type { MergeRead } from '../../plan/select/read-plan.js';
import type { Execution } from '../execution.js';
import { TooMuchToHold } from './byte-budget.js';
import { mergeHeld } from './merge.js';
import { commandOf } from './send.js';

const maxBytes = 2 ** 17;
const maxRows = 100;

/** Runs a merge in a snapshot that others share, if the statement has been quick. In any other case it runs `alone`. */
export async function mergeShared(
  merge: MergeRead,
  { shards, limits }: Pick<Execution, 'shards' | 'limits'>,
  format: RowOptions['format'],
  alone: () => Promise<Answer>,
): Promise<Answer> {
  const { snapshot, sources, bound, touched } = shards;
  const { borrower } = sources;
  const sharedReads = !shards.transaction && !shards.lastInsertId && !borrower.afterQuery && snapshot.sharedReads;
  if (!sharedReads) return alone();
  const read: Parameters<typeof mergeHeld>[3] = async (textOf, options) => {
    const commands = await settle(merge.steps.map((step) => commandOf(shards, step, textOf)));
    if (borrower.interruption) throw borrower.interruption;
    for (const { nodes } of commands) for (const node of nodes) touched.add(node);
    const queries = commands.map(({ source, sql, values }) => ({ source, sql, values, options }));
    const answers = await sharedReads.read<Buffer[]>(borrower.settings, queries);
    return answers.map(([rows, fields]) => ({ rows, fields }));
  };
  const startedAtMs = performance.now();
  const held = { maxHeldBytes: Math.min(maxBytes, limits.maxHeldBytes) };
  const giveUp = (error: unknown): undefined => {
    if (error instanceof TooMuchToHold) sharedReads.exclude(bound.statement);
    else sharedReads.noteRun(bound.statement, Infinity);
  };
  const shared = sharedReads.isQuick(bound.statement)
    ? await mergeHeld(merge, held, format, read).catch(giveUp)
    : undefined;
  const answer = shared ?? (await alone());
  const isPlain = (answer[0] as unknown[]).length <= maxRows && borrower.warningCount === 0;
  sharedReads.noteRun(bound.statement, isPlain ? (snapshot.readingMs ?? performance.now() - startedAtMs) : Infinity);
  return answer;
}
