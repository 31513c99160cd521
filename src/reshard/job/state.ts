import { SegmintError } from '../../errors.js';
import type { TableSchema } from '../../mysql/schema.js';
import { again, retry } from '../../retry.js';
import { type Job, membersOf, type ReshardState, type ShardIo, type Table } from '../../router/shard-io.js';
import { Move } from './move.js';

export interface RunOptions {
  /** Told what is being done, or waited for, in a line for people. */
  onProgress?: ((line: string) => void) | undefined;
  /** How long to wait for an open transaction, or for a source to come back. Default 120,000. */
  patienceMs?: number | undefined;
}

export function conflict(message: string): SegmintError {
  return new SegmintError('SEGMINT_CONFLICT', message);
}

/** A command that the phase does not allow. Nothing is wrong with the move. */
export class OutOfTurn extends SegmintError {}

export type ExistingTable = Table & { readonly schema: TableSchema };

/** A listed table, as it is recorded now. */
export async function currentTable(io: ShardIo, name: string): Promise<ExistingTable> {
  const table = (await io.readTables()).get(name);
  if (table?.schema) return { ...table, schema: table.schema };
  const problem = table ? 'does not exist' : 'is not in the shard file; list an unsplit table with shards: 1';
  throw new SegmintError('SEGMINT_NOT_FOUND', `The table ${name} ${problem}`);
}

/** The move that a table is in, as it is recorded now. */
export async function currentMove(io: ShardIo, name: string): Promise<Move> {
  const move = await findMove(io, name);
  if (move) return move;
  await currentTable(io, name);
  throw conflict(`${name} is not being resharded`);
}

export async function findMove(io: ShardIo, name: string): Promise<Move | undefined> {
  const tables = await io.readTables();
  const state = tables.get(name)?.reshard;
  const members = state ? membersOf(tables.values(), state) : [];
  const lost = members.find(({ schema }) => !schema);
  if (lost) throw new SegmintError('SEGMINT_NOT_FOUND', `The table ${lost.name} does not exist`);
  return state && new Move(io, members);
}

export const maxRivals = 20;

/** Stores a change to all of a move's jobs. `change` sees the latest of each, and throws if that does not allow it. */
export async function changeStates(move: Move, change: (job: Job) => Partial<ReshardState>): Promise<Move> {
  await changeRecords(move, (job) => ({ ...job.state, ...change(job) }));
  return currentMove(move.io, move.first.table.name);
}

export async function endMove(move: Move): Promise<void> {
  await changeRecords(move, () => undefined);
  await move.io.readTables();
}

async function changeRecords(
  { io, id, name, first }: Move,
  stateOf: (job: Job) => ReshardState | undefined,
): Promise<void> {
  const giveUp = (): Error => conflict(`The record of ${name} keeps changing`);
  await retry({ maxAttempts: maxRivals, giveUp }, async () => {
    const latest = await findMove(io, first.table.name);
    if (latest?.id !== id) throw conflict(`The reshard of ${name} was ended by another command`);
    return (await io.replaceRecords(latest.jobs.map((job) => ({ ...job.table, reshard: stateOf(job) })))) || again;
  });
}

/** Refuses unless the job is in one of the phases. */
export function expectPhase(name: string, { phase }: ReshardState, ...allowed: ReshardState['phase'][]): void {
  if (allowed.includes(phase)) return;
  const standing = {
    preparing: 'has not been copied and verified; run segmint reshard start again',
    backfill: 'has not been copied and verified; run segmint reshard start again',
    verifying: 'has not passed verification; run segmint reshard verify',
    verified: 'is not finished; run segmint reshard finish',
    finishing: 'is being finished; if that was interrupted, run segmint reshard finish again',
    finished: "is finished, which can't be undone; what remains is segmint reshard cleanup",
    cleaning: "is finished, which can't be undone; what remains is segmint reshard cleanup",
    'rolling-back': 'is being rolled back; if that was interrupted, run segmint reshard rollback again',
  };
  throw new OutOfTurn('SEGMINT_CONFLICT', `The reshard of ${name} ${standing[phase]}`);
}
