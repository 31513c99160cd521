import { SegmintError } from '../../errors.js';
import type { TableSchema } from '../../mysql/schema.js';
import { again, retry } from '../../retry.js';
import type { Job, ReshardState, ShardIo, Table } from '../../router/shard-io.js';

export interface RunOptions {
  /** Told what is being done, or waited for, in a line for people. */
  onProgress?: ((line: string) => void) | undefined;
  /** How long to wait for an open transaction, or for a source to come back. Default 120,000. */
  patienceMs?: number | undefined;
}

export function conflict(message: string): SegmintError {
  return new SegmintError('SEGMINT_CONFLICT', message);
}

export type ExistingTable = Table & { readonly schema: TableSchema };

/** A listed table, as it is recorded now. */
export async function currentTable(io: ShardIo, name: string): Promise<ExistingTable> {
  const table = (await io.readTables()).get(name);
  if (table?.schema) return { ...table, schema: table.schema };
  const problem = table ? 'does not exist' : 'is not in the shard file; list an unsplit table with shards: 1';
  throw new SegmintError('SEGMINT_NOT_FOUND', `The table ${name} ${problem}`);
}

export async function currentJob(io: ShardIo, name: string): Promise<Job> {
  const table = await currentTable(io, name);
  if (!table.reshard) throw conflict(`${name} is not being resharded`);
  return io.jobOf(table);
}

const maxRivals = 20;

/**
 * Stores a change to a job, or with `undefined` its end. `change` sees the latest state, and throws if that does not
 * allow it. Gives the table as it then is.
 */
export function changeState(
  { io, table: { name }, state: { job } }: Job,
  change: (state: ReshardState) => Partial<ReshardState> | undefined,
): Promise<Table> {
  const giveUp = (): Error => conflict(`The record of ${name} keeps changing`);
  return retry({ maxAttempts: maxRivals, giveUp }, async () => {
    const table = await currentTable(io, name);
    if (table.reshard?.job !== job) throw conflict(`The reshard of ${name} was ended by another command`);
    const changes = change(table.reshard);
    const reshard = changes && { ...table.reshard, ...changes };
    return (await io.replaceRecord({ ...table, reshard })) ? currentTable(io, name) : again;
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
  throw conflict(`The reshard of ${name} ${standing[phase]}`);
}
