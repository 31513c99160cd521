import { withSettings } from '../../../mysql/statement-settings.js';
import { settle } from '../../../settle.js';
import { type Answer, asText, type RowOptions } from '../../backend/link.js';
import type { Source } from '../../backend/source.js';
import type { Call } from '../../execute/call.js';
import type { Shards } from '../../execute/shards.js';
import type { Command } from '../../plan/command.js';
import type { Query } from '../../sql/ast.js';
import { parse } from '../../sql/parse.js';
import { findAll } from '../../sql/walk.js';
import { statementHints } from '../split/hints.js';
import type { Branch, Relation } from '../split/relation.js';

export interface ReadCommand extends Command {
  readonly sortsLongRows?: boolean;
}

const sqlModes = new WeakMap<Source, string>();

export function nodesOf(branches: readonly Branch[]): Command['nodes'] {
  const nodes = new Set<Command['nodes'][number]>();
  for (const branch of branches) for (const node of branch.nodes.values()) nodes.add(node);
  return [...nodes];
}

export function hasLongRows({ columns }: Relation): boolean {
  return columns.some(({ type }) => type && /json|text|blob|geom|line|polygon|multi|vector/.test(type.dataType));
}

export async function sqlModeOf(shards: Shards, name: string, nodes: Command['nodes'] = []): Promise<string> {
  const source = shards.sources.get(name);
  if (!sqlModes.has(source)) {
    const [rows] = await shards.read<string[][]>({ source: name, nodes, sql: 'SELECT @@sql_mode' }, asText);
    sqlModes.set(source, rows[0]![0]!);
  }
  return sqlModes.get(source)!;
}

/**
 * Gives one step of a statement the hints that hold for all of it, and turns ONLY_FULL_GROUP_BY off. Shards give a row
 * of each group, and gathered rows have no keys to show which columns depend on which. `checkGrouping` has applied the
 * mode to the whole statement.
 */
export async function asStep(call: Call, command: ReadCommand): Promise<Command> {
  const source = call.shards.sources.get(command.source);
  const mode = sqlModes.get(source) ?? (await sqlModeOf(call.shards, command.source, command.nodes));
  const lenient = (text: string): string => text.replace(/ONLY_FULL_GROUP_BY,?|,?\bANSI\b/gi, '');
  const settings = {
    sqlMode: mode.includes('ONLY_FULL_GROUP_BY') ? lenient(mode) : undefined,
    sortsLongRows: command.sortsLongRows,
    hints: lenient(statementHints(call.statement).join(' ')),
  };
  return { ...command, sql: withSettings(source.flavor, command.sql, settings, endOfSelectKeyword) };
}

function endOfSelectKeyword(sql: string): number {
  const leading = /^[(\s]*(SELECT|INSERT|REPLACE)\b/i.exec(sql);
  if (leading) return leading[0].length;
  const root = parse(sql).root as Query;
  return findAll([root.body, root], 'select')[0]!.start + 'SELECT'.length;
}

/** Locking reads go one after another, by source, so that two of them never wait for each other. */
export async function readAll<Rows>(
  call: Call,
  commands: readonly ReadCommand[],
  options: RowOptions | undefined,
  locks: boolean,
): Promise<Answer<Rows>[]> {
  const read = async (command: ReadCommand): Promise<Answer<Rows>> =>
    call.read<Rows>(await asStep(call, command), options);
  if (!locks) return settle(commands.map(read));
  const answers: Answer<Rows>[] = [];
  const order = [...commands.entries()].sort(
    ([, a], [, b]) => Number(a.source > b.source) - Number(a.source < b.source),
  );
  for (const [at, command] of order) answers[at] = await read(command);
  return answers;
}
