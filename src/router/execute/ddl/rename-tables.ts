import { sameName } from '../../../mysql/quote.js';
import type { Layout } from '../../catalog/layout.js';
import { hasSameSources, type Node, placedAlike, type Table } from '../../catalog/table.js';
import { alreadyExists } from './create-table.js';
import { checkNoTriggerUses, outwaitDropped, retiring } from './dropped-layouts.js';
import { hold, tryNewNames } from './hold.js';
import { changeOf } from './hooks.js';
import type { Job, RecordChange } from './job.js';
import { noSuchTable } from './try-alter.js';

/** A table, and the name that it ends with. */
export interface Move {
  readonly table: Table;
  readonly name: string;
}

export function exists({ listed, version, schema }: Table): boolean {
  return listed ? version > 0 : schema !== undefined;
}

/** What pairs of names come to, when they are taken from left to right. */
export async function movesOf(
  job: Job,
  layout: Layout,
  pairs: readonly (readonly [string, string])[],
): Promise<Move[]> {
  const holders = new Map<string, Table>();
  for (const name of pairs.flat()) {
    const table = await layout.table(name);
    if (exists(table)) holders.set(name, table);
  }
  for (const [from, to] of pairs) {
    const table = holders.get(from);
    if (holders.has(to)) throw alreadyExists(to);
    if (!table) throw noSuchTable(job, from);
    holders.delete(from);
    holders.set(to, table);
  }
  return [...holders].map(([name, table]) => ({ table, name })).filter(({ table, name }) => table.name !== name);
}

/** Holds the tables, ready to come back under their new names once the job is decided. */
export async function holdForMoves(job: Job, moves: readonly Move[]): Promise<void> {
  const tables: { table: Table; nodes: readonly Node[] }[] = [];
  for (const { table, name } of moves) tables.push({ table, nodes: await proposeRename(job, table, name) });
  await renameParents(job);
  await hold(job, tables);
  await tryNewNames(job);
}

/** Children keep the parent that their foreign key leads to. Call it once all the renames have been proposed. */
export async function renameParents(job: Job): Promise<void> {
  const { records } = job.state;
  const changes = new Map(records.map((record) => [record.from, record]));
  const children = [...job.context.catalog.layout.tables.values()].flatMap((child) => {
    const parent = child.parent && exists(child) && changes.get(child.parent)?.name;
    const own = changes.get(child.name) ?? { name: child.name, from: child.name, fields: {} };
    return parent ? { ...own, fields: { ...own.fields, parent } } : [];
  });
  const others = records.filter(({ from }) => !children.some((child) => child.from === from));
  if (children.length > 0) await job.save({ records: [...others, ...children] });
}

/** A listed table takes its layout with it. Gives the new names of its shards. */
export async function proposeRename(
  job: Job,
  before: Table,
  name: string,
  fields: RecordChange['fields'] = {},
): Promise<readonly Node[]> {
  const { catalog, sources } = job.context;
  const rule = catalog.file.tables.get(name);
  const nodes =
    rule && hasSameSources(rule, before)
      ? rule.nodes
      : before.nodes.map(({ source }, shard) => ({
          source,
          table: before.kind === 'split' ? `${name}_${shard}` : name,
        }));
  if (!before.listed) return nodes;
  if (rule && (nodes !== rule.nodes || !sameName(rule.shardKey ?? '', before.shardKey ?? '')))
    job.context.warn(`${name} keeps the layout of ${before.name}, though the shard file gives it another`);

  const after = { ...before, name, nodes };
  const replaced = catalog.layout.tables.get(name);
  const replaces = replaced !== undefined && exists(replaced);
  if (!replaces) await outwaitDropped(sources, after);
  else if (!placedAlike(replaced, after) || replaced.shardKey !== after.shardKey)
    await checkNoTriggerUses(sources, replaced);
  const hooked = await job.propose({ ...changeOf('rename', before.name), newName: name, before, after });
  job.add({
    forgotten: [before.name],
    records: [{ name, from: before.name, fields: { ...fields, nodes, ...hooked } }],
    retired: job.state.temporary.includes(before.name) ? [] : [retiring(before)],
    touched: [name],
  });
  if (replaces) await job.save({ outwaitsRouters: true });
  return nodes;
}
