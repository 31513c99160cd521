import type { Call, Command } from '../../execute/call.js';
import { settle } from '../../execute/settle.js';
import { type Answer, asText, type RowOptions } from '../../pool/link.js';
import type { Source } from '../../pool/source.js';
import type { Branch } from '../split/relation.js';

const sqlModes = new WeakMap<Source, string>();

export function nodesOf(branches: readonly Branch[]): Command['nodes'] {
  const nodes = new Set<Command['nodes'][number]>();
  for (const branch of branches) for (const node of branch.nodes.values()) nodes.add(node);
  return [...nodes];
}

export async function sqlModeOf(call: Call, name: string, nodes: Command['nodes'] = []): Promise<string> {
  const source = call.runtime.sources.get(name);
  if (!sqlModes.has(source)) {
    const [rows] = await call.read<string[][]>({ source: name, nodes, sql: 'SELECT @@sql_mode' }, asText);
    sqlModes.set(source, rows[0]![0]!);
  }
  return sqlModes.get(source)!;
}

/**
 * Turns ONLY_FULL_GROUP_BY off for one command. Shards give a row of each group, and gathered rows have no keys to
 * show which columns depend on which. `checkGrouping` has applied the mode to the whole statement.
 */
export async function lenient(call: Call, command: Command): Promise<Command> {
  const source = call.runtime.sources.get(command.source);
  const sqlMode = sqlModes.get(source) ?? (await sqlModeOf(call, command.source, command.nodes));
  if (!sqlMode.includes('ONLY_FULL_GROUP_BY')) return command;
  const setting = `sql_mode = '${sqlMode.replace(/ONLY_FULL_GROUP_BY,?|,?\bANSI\b/g, '')}'`;
  const sql =
    source.facts!.flavor.product === 'mariadb'
      ? `SET STATEMENT ${setting} FOR ${command.sql}`
      : command.sql.replace(/^[(\s]*SELECT\b/i, `$& /*+ SET_VAR(${setting}) */`);
  return { ...command, sql };
}

/** Locking reads go one after another, by source, so that two of them never wait for each other. */
export async function readAll<Rows>(
  call: Call,
  commands: readonly Command[],
  options: RowOptions | undefined,
  locks: boolean,
): Promise<Answer<Rows>[]> {
  const read = async (command: Command): Promise<Answer<Rows>> =>
    call.read<Rows>(await lenient(call, command), options);
  if (!locks) return settle(commands.map(read));
  const answers: Answer<Rows>[] = [];
  const order = [...commands.entries()].sort(
    ([, a], [, b]) => Number(a.source > b.source) - Number(a.source < b.source),
  );
  for (const [at, command] of order) answers[at] = await read(command);
  return answers;
}
