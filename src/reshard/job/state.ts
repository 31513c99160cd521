import { SegmintError } from '../../errors.js';
import type { ReshardState } from '../../router/catalog/reshard-state.js';
import type { Table } from '../../router/catalog/table.js';
import type { Cluster } from '../../router/fencing/cluster.js';
import { type Job, jobOf } from '../../router/fencing/job.js';

export interface RunOptions {
  /** Told what is being done, or waited for, in a line for people. */
  onProgress?: ((line: string) => void) | undefined;
  /** How long to wait for an open transaction, or for a source to come back. Default 120,000. */
  patienceMs?: number | undefined;
}

export function conflict(message: string): SegmintError {
  return new SegmintError('SEGMINT_CONFLICT', message);
}

/** A listed table, as it is recorded now. */
export async function currentTable(runtime: Cluster, name: string): Promise<Table> {
  const table = (await runtime.catalog.refresh()).tables.get(name);
  if (table?.schema) return table;
  const problem = table ? 'does not exist' : 'is not in the shard file; list an unsplit table with shards: 1';
  throw new SegmintError('SEGMINT_NOT_FOUND', `The table ${name} ${problem}`);
}

export async function currentJob(runtime: Cluster, name: string): Promise<Job> {
  const table = await currentTable(runtime, name);
  if (!table.reshard) throw conflict(`${name} is not being resharded`);
  return jobOf(runtime, table);
}

const maxRivals = 20;

/**
 * Stores a change to a job, or with `undefined` its end. `change` sees the latest state, and throws if that does not
 * allow it. Gives the table as it then is.
 */
export async function changeState(
  { cluster: runtime, table: { name }, state: { job } }: Job,
  change: (state: ReshardState) => Partial<ReshardState> | undefined,
): Promise<Table> {
  for (let attempt = 0; attempt < maxRivals; attempt++) {
    const table = await currentTable(runtime, name);
    if (table.reshard?.job !== job) throw conflict(`The reshard of ${name} was ended by another command`);
    const changes = change(table.reshard);
    const reshard = changes && { ...table.reshard, ...changes };
    if (await runtime.catalog.records.replace({ ...table, reshard })) return currentTable(runtime, name);
  }
  throw conflict(`The record of ${name} keeps changing`);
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
