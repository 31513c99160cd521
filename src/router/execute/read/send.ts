import { invariant } from '../../../errors.js';
import { stepMode, withoutModes, withSettings } from '../../../mysql/statement-settings.js';
import { settle } from '../../../settle.js';
import { giveWayHint } from '../../backend/give-way.js';
import { asText, type RowOptions } from '../../backend/link.js';
import type { Node } from '../../catalog/table.js';
import type { Command } from '../../plan/command.js';
import type { Slot, Step } from '../../plan/select/read-plan.js';
import { filled } from '../../plan/slots.js';
import type { Query } from '../../sql/ast.js';
import { parse } from '../../sql/parse.js';
import { findAll, firstSelect } from '../../sql/walk.js';
import type { Shards } from '../shards.js';
import type { Batch } from './batches.js';

const leadingKeyword = /^[(\s]*(SELECT|INSERT|REPLACE)\b/i;

/** The mode of the connections that run the caller's statements. `nodes` are named if the source is down. */
export async function sqlModeOf(shards: Shards, name: string, nodes: readonly Node[] = []): Promise<string> {
  const source = shards.sources.get(name);
  if (source.callersSqlMode !== undefined) return source.callersSqlMode;
  const [rows] = await shards.read<string[][]>({ source: name, nodes, sql: 'SELECT @@sql_mode' }, asText);
  return (source.callersSqlMode = rows.join());
}

/**
 * Fills a step's slots, and gives it its settings. ONLY_FULL_GROUP_BY is turned off: shards give a row of each group, and
 * gathered rows have no keys to show which columns depend on which. The trial has applied it to the whole statement.
 */
export async function commandOf(shards: Shards, step: Step, textOf: (slot: Slot) => string): Promise<Command> {
  const { source, nodes, values, mayWrite = false, hints, sortsLongRows, derivesCopies, copiesDates } = step;
  const { flavor, callersSqlMode } = shards.sources.get(source);
  const mode = callersSqlMode ?? (await sqlModeOf(shards, source, nodes));
  const own = stepMode(mode, copiesDates);
  const callers = hints && withoutModes(hints, copiesDates);
  const settings = {
    sqlMode: own === mode ? undefined : own,
    sortsLongRows,
    derivesCopies,
    hints: shards.givesWayOn?.has(source) ? `${giveWayHint} ${callers ?? ''}` : callers,
  };
  // Searching all of a long text for the keyword would copy it once more.
  const [first] = step.sql;
  const headParts = typeof first === 'string' && leadingKeyword.test(first) ? 1 : step.sql.length;
  const head = withSettings(flavor, filled(step.sql.slice(0, headParts), textOf), settings, endOfKeyword);
  const sql = head + filled(step.sql.slice(headParts), textOf);
  return { source, nodes, values, mayWrite, sql };
}

function endOfKeyword(sql: string): number {
  const leading = leadingKeyword.exec(sql);
  if (leading) return leading[0].length;
  const root = parse(sql).root as Query;
  const select = firstSelect(root) ?? findAll([root.body, root], 'select')[0];
  invariant(select, 'a step that reads tables has a SELECT');
  return select.start + 'SELECT'.length;
}

/** Steps that go one after another are left out once the rows so far are too many. */
export function readAll<Rows>(
  shards: Shards,
  steps: readonly Step[],
  textOf: (slot: Slot) => string,
  {
    options,
    locks,
    isTooMany,
    keepsWarnings = false,
  }: {
    options: RowOptions | undefined;
    locks: boolean;
    isTooMany?: (rows: number) => boolean;
    /** A query wipes the warnings of the one before it, so each waits for the last on its source. */
    keepsWarnings?: boolean;
  },
): Promise<Batch<Rows>[]> {
  let count = 0;
  const read = async ({ step }: { step: Step }): Promise<Batch<Rows>> => {
    if (isTooMany?.(count)) return { rows: [], fields: [] };
    const [rows, fields] = await shards.read<Rows[]>(await commandOf(shards, step, textOf), options);
    count += rows.length;
    return { rows, fields };
  };
  const last = new Map<string, Promise<Batch<Rows>>>();
  const readInTurn: typeof read = ({ step }) => {
    const reading = last.get(step.source)?.then(() => read({ step })) ?? read({ step });
    last.set(step.source, reading);
    return reading;
  };
  return inLockOrder(
    steps.map((step) => ({ step })),
    locks,
    keepsWarnings ? readInTurn : read,
  );
}

/** Reads go all at once. Locking ones go one after another, by source, so that two of them never wait for each other. */
export async function inLockOrder<Read extends { step: Step }, T>(
  reads: readonly Read[],
  locks: boolean,
  run: (read: Read) => Promise<T>,
): Promise<T[]> {
  if (!locks) return settle(reads.map(run));
  const bySource = ({ step: a }: Read, { step: b }: Read): number =>
    Number(a.source > b.source) - Number(a.source < b.source);
  const answers = [];
  for (const read of reads.toSorted(bySource)) answers.push(await run(read));
  return answers;
}

/** The rows of several results that have the same columns. */
export function joined<Row>(parts: readonly Batch<Row>[]): Batch<Row> {
  return { rows: ([] as Row[]).concat(...parts.map(({ rows }) => rows)), fields: parts[0]?.fields ?? [] };
}
