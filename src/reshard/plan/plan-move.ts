import { randomBytes } from 'node:crypto';
import { SegmintError } from '../../errors.js';
import { readChildKeys } from '../../mysql/child-keys.js';
import { sameName } from '../../mysql/quote.js';
import {
  type Destination,
  followsParent,
  isSplit,
  linkOf,
  type Node,
  nodeName,
  refuse,
  type ReshardState,
  type ShardIo,
  type Table,
} from '../../router/shard-io.js';
import { findLeftBehind } from '../cutover/hand-over.js';
import { temporaryName } from '../cutover/names.js';
import { Move } from '../job/move.js';
import { conflict, type ExistingTable } from '../job/state.js';
import { digestColumns } from '../verify/check-tampering.js';
import { Blockers } from './blockers.js';
import { checkNewMove } from './check-new-job.js';
import type { MoveWish, Target } from './target.js';

export interface MovePlan {
  /** Without the tables that are blocked from having a new layout at all, and undefined if that leaves none. */
  readonly move: Move | undefined;
  /** The tables that foreign keys tie together, whether they were wished to move or not. */
  readonly groups: readonly (readonly string[])[];
  readonly blockers: Blockers;
}

interface Member {
  readonly table: ExistingTable;
  readonly target: Target;
  readonly isTied: boolean;
}

/** The move that would grant a wish, and all that stands in its way. Nothing is stored. */
export async function planMove(io: ShardIo, wish: MoveWish): Promise<MovePlan> {
  const blockers = new Blockers();
  const groups = await findGroups(io, wish, blockers);
  const tables = new Map(groups.flat().map((table) => [table.name, table]));
  const targetOf = (table: ExistingTable): Target => {
    const parent = followsParent(table) ? tables.get(table.parent ?? '') : undefined;
    return wish.targets.find(({ name }) => name === table.name) ?? (parent ? beside(table, targetOf(parent)) : table);
  };
  const id = randomBytes(5).toString('hex');
  const proposed: Table[] = [];
  for (const group of groups) {
    const isTied = group.length > 1 || group.some(({ schema }) => schema.foreignKeys.length > 0);
    const count = blockers.all.length;
    const members: Table[] = [];
    for (const table of group) {
      // The first in order of name has the move's own ID.
      const rank = [...tables.keys()].sort().indexOf(table.name);
      const names = { move: id, job: rank === 0 ? id : `${id}x${rank}`, first: wish.first };
      await blockers.check(() => {
        const proposal = {
          ...table,
          reshard: { ...stateFor(io, { table, target: targetOf(table), isTied }, tables, names.job), ...names },
        };
        members.push({ ...proposal, acceptUnique: targetOf(table).acceptUnique });
      });
    }
    let jobs: unknown;
    if (blockers.all.length === count) await blockers.check(() => (jobs = new Move(io, members)));
    if (jobs) proposed.push(...members);
  }
  proposed.sort((a, b) => (a.name < b.name ? -1 : 1));
  const move = proposed.length > 0 ? new Move(io, proposed) : undefined;
  if (move) await checkNewMove(move, blockers);
  const { first } = wish;
  await blockers.check(async () => {
    for (const left of first ? await findLeftBehind(io, first, [...tables.keys()]) : []) blockers.add(left);
  });
  return { move, groups: groups.map((group) => group.map(({ name }) => name).sort()), blockers };
}

/** Whether a move that is under way is the one wished for. */
export function grants({ jobs, first }: Move, wish: MoveWish): boolean {
  const isGranted = (target: Target): boolean => {
    const { state } = jobs.find(({ table }) => table.name === target.name) ?? {};
    if (!state) return false;
    const { to, names, altered } = state;
    const nodes = to.nodes.map(({ source, table }, shard) => nodeName({ source, table: names?.[shard] ?? table }));
    return (
      nodes.join() === target.nodes.map(nodeName).join() &&
      (to.broadcast ?? false) === target.broadcast &&
      altered?.definition === target.altered?.definition &&
      (!isSplit(target) ||
        (to.parent === target.parent &&
          sameName(to.shardKey ?? '', target.shardKey ?? '') &&
          (target.algorithm ?? to.algorithm) === to.algorithm))
    );
  };
  return first.state.first === wish.first && wish.targets.every(isGranted);
}

/** A copy can't refer to a table that is in use, nor be referred to by one, so all of a group moves. */
async function findGroups(io: ShardIo, { targets }: MoveWish, blockers: Blockers): Promise<ExistingTable[][]> {
  const listed = await io.readTables();
  const owners = new Map(
    [...listed.values()].flatMap(({ name, nodes }) => nodes.map((node) => [nodeName(node), name])),
  );
  const ownerOf = (node: Node): string[] =>
    [
      owners.get(nodeName(node)) ?? (node.source === io.first.name && !/^segmint_/.test(node.table) ? node.table : []),
    ].flat();
  const neighborsOf = async (table: ExistingTable): Promise<string[]> => {
    const { source, table: physical } = table.nodes[0] ?? { source: '', table: '' };
    const names = table.schema.foreignKeys.flatMap(({ parent }) => ownerOf({ source, table: parent }));
    for (const node of table.broadcast ? table.nodes : [{ source, table: physical }]) {
      const keys = await readChildKeys(io.source(node.source), [node.table]);
      names.push(...keys.flatMap(({ child }) => ownerOf({ ...node, table: child })));
    }
    const family = [...listed.values()].filter((other) => followsParent(other) && other.parent === table.name);
    return [...names, ...family.map(({ name }) => name), ...(followsParent(table) ? [table.parent ?? ''] : [])];
  };
  const seen = new Set<string>();
  const groups: ExistingTable[][] = [];
  for (const target of targets) {
    const group: ExistingTable[] = [];
    // A set's loop reaches what is added to it.
    const names = new Set([target.name]);
    for (const name of names) {
      if (seen.has(name)) continue;
      seen.add(name);
      await blockers.check(async () => {
        const { schema, ...table } = listed.get(name) ?? (await io.readUnlisted(name));
        if (table.reshard) throw conflict(`${name} is already being resharded; see segmint reshard status`);
        if (!schema && name === target.name)
          throw new SegmintError('SEGMINT_NOT_FOUND', `The table ${name} does not exist`);
        if (!schema) return;
        group.push({ ...table, schema });
        for (const neighbor of await neighborsOf({ ...table, schema })) names.add(neighbor);
      });
    }
    if (group.length > 0) groups.push(group);
  }
  return groups;
}

/** A child that the wish does not name goes where its parent does. */
function beside(child: Table, parent: Target): Target {
  const nodes = parent.nodes.map(({ source }, shard) => ({
    source,
    table: parent.nodes.length > 1 ? `${child.name}_${shard}` : child.name,
  }));
  return { ...child, nodes, ...(nodes.length === 1 && { shardKey: undefined, algorithm: undefined }) };
}

function stateFor(io: ShardIo, member: Member, tables: ReadonlyMap<string, Table>, job: string): ReshardState {
  const { table, target, isTied } = member;
  const { altered } = target;
  const unknown = target.nodes.find(({ source }) => !io.hasSource(source));
  if (unknown) throw new SegmintError('SEGMINT_INVALID_ARGUMENT', `The shard file has no source ${unknown.source}`);
  const to = destinationOf(io, member, tables);
  const keeps = !isTied && !altered && onlyGrows(table, to);
  const inUse = new Set([...tables.values()].flatMap(({ nodes }) => nodes.map(nodeName)));
  const nodes = to.nodes.map((node, shard) =>
    inUse.has(nodeName(node)) && !(keeps && shard < table.nodes.length)
      ? { ...node, table: temporaryName(job, shard, node) }
      : node,
  );
  return {
    job,
    phase: 'preparing',
    from: table.nodes,
    to: { ...to, nodes },
    whole: !keeps,
    names: to.nodes.map((node) => node.table),
    altered,
    wasUnlisted: !table.listed || undefined,
    readPercent: 0,
    columnsDigest: digestColumns(table.schema),
  };
}

function destinationOf(io: ShardIo, { table, target }: Member, tables: ReadonlyMap<string, Table>): Destination {
  const { nodes, broadcast, shardKey, algorithm, parent } = target;
  const schema = target.altered?.schema ?? table.schema;
  const to = { nodes, broadcast, shardKey, algorithm, id: target.id?.automatic ? undefined : target.id };
  if (!isSplit(target)) return to;
  if (!followsParent(target)) {
    const key = io.shardKeyOf(target, schema);
    return { ...to, shardKey: key.column.name, algorithm: key.algorithm };
  }
  const link = linkOf(table.schema, tables.get(parent ?? ''), table.parent === parent ? table.link : undefined);
  return {
    ...to,
    parent,
    link: link ?? refuse(`${parent} as the parent of ${table.name}, which has no foreign key to it; add one`),
  };
}

/** Whether rows would only leave the table's shards for new ones. */
function onlyGrows(table: Table, to: Destination): boolean {
  const { key, nodes, id } = table;
  return (
    key !== undefined &&
    !followsParent(table) &&
    sameName(key.column.name, to.shardKey) &&
    key.algorithm === to.algorithm &&
    JSON.stringify(id?.automatic ? undefined : id) === JSON.stringify(to.id) &&
    to.nodes.length > nodes.length &&
    nodes.every((node, shard) => nodeName(node) === nodeName(to.nodes[shard] ?? node)) &&
    (key.algorithm === 'jump' || to.nodes.length % nodes.length === 0)
  );
}
