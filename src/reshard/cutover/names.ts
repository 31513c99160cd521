import { groupBy } from '../../group-by.js';
import { quoteName } from '../../mysql/quote.js';
import { listTables } from '../../mysql/schema.js';
import type { Job, Node } from '../../router/shard-io.js';
import { Gate } from '../job/gate.js';
import type { Move } from '../job/move.js';
import type { Runner } from '../job/runner.js';
import { changeStates } from '../job/state.js';

/** For a new table whose name is in use, or a kept one that programs without a router must not find. */
export function temporaryName(job: string, shard: number, { table }: Node): string {
  return `${table.slice(0, 32)}_${job}_${shard}`;
}

/** The old tables that are not kept, under the names that they have from the finish until the cleanup. */
export function retiredNodes({ table, state, kept }: Job): Node[] {
  return (kept > 0 ? [] : state.from).map(({ source }, shard) => ({
    source,
    table: `segmint_old_${state.job}_${state.move ? shard : table.name}`.slice(0, 64),
  }));
}

/** Renames every old table away, so that programs which still read one fail too. */
export async function retire(runner: Runner, move: Move): Promise<Move> {
  const renames = move.jobs.flatMap((job) => retiredNodes(job).map((to, shard) => ({ from: job.oldNode(shard), to })));
  let hasWaited = false;
  for (const [name, here] of groupBy(renames, ({ to }) => to.source)) {
    const source = move.io.source(name);
    if ((await listTables(source)).has(here[0].to.table)) continue;
    // Until then a router could queue behind the rename.
    if (!hasWaited) await runner.outwaitRouters();
    hasWaited = true;
    await runner.ddl(move.first, source, here[0].from.table, renamingSql(here));
  }
  return giveNames(runner, move, ({ state, kept }) =>
    state.to.nodes.map((node, shard) =>
      // The triggers that an earlier release made know a kept table by one name only.
      shard < kept && state.move && node.table === (state.names?.[shard] ?? node.table)
        ? temporaryName(state.job, shard, node)
        : node.table,
    ),
  );
}

/** Gives the new tables the names that were wished for. */
export function restoreNames(runner: Runner, move: Move): Promise<Move> {
  return giveNames(runner, move, ({ state }) => state.names ?? namesOf(state.to.nodes));
}

/** Renames tables that are in use, a source at a time. Reading the records makes them follow. */
async function giveNames(runner: Runner, move: Move, wantedFor: (job: Job) => readonly string[]): Promise<Move> {
  const due = ({ jobs }: Move): { from: Node; to: Node }[] =>
    jobs
      .flatMap((job) =>
        job.state.to.nodes.map((from, at) => ({ from, to: { ...from, table: wantedFor(job)[at] ?? '' } })),
      )
      .filter(({ from, to }) => from.table !== to.table);
  if (due(move).length > 0) {
    move = await changeStates(move, (job) => ({
      names: job.state.names ?? namesOf(job.state.to.nodes),
      renamingTo: wantedFor(job),
    }));
    await runner.outwaitRouters();
    move = await runner.moveIn(move.phase);
  }
  for (const [name, here] of groupBy(due(move), ({ to }) => to.source)) {
    const connection = await runner.on(move.io.source(name));
    await runner.insist(move.first, `${name}.${here[0].from.table}`, (round) =>
      Gate.close(move.first, round, async (gate) => {
        await gate.lockTable(connection, renamingSql(here));
        // Routers that wait at the gate then learn the names without failing first.
        await move.io.recordRenames(move.tables, gate.connection).catch(() => {});
      }),
    );
    move = await runner.moveIn(move.phase);
  }
  return move.first.state.renamingTo ? changeStates(move, () => ({ renamingTo: undefined })) : move;
}

function renamingSql(renames: readonly { from: Node; to: Node }[]): string {
  return `RENAME TABLE ${renames.map(({ from, to }) => `${quoteName(from.table)} TO ${quoteName(to.table)}`).join()}`;
}

function namesOf(nodes: readonly Node[]): string[] {
  return nodes.map(({ table }) => table);
}
