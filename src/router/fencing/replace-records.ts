import type { ReshardConnection } from '../../mysql/reshard-connection.js';
import { replacementSql } from '../catalog/records.js';
import type { TableRecord } from '../catalog/table.js';
import type { Cluster } from './cluster.js';

const silenceSeconds = 2;

/** One version for the records of a move, so that one number in its fences stands for them all. */
export function nextVersion(records: readonly TableRecord[]): number {
  return Math.max(...records.map(({ version }) => version)) + 1;
}

/**
 * Stores the records of a move, all or none, if each still has its version. Says whether it did. A transaction that
 * it is given to do that `within` is ended.
 */
export async function replaceRecords(
  { sources }: Cluster,
  records: readonly TableRecord[],
  within?: ReshardConnection,
): Promise<boolean> {
  const connection = within ?? (await sources.first.connectForReshard());
  try {
    if (!within) await connection.begin(silenceSeconds);
    const updates = records.map((record) => replacementSql(record, nextVersion(records)));
    const outcomes = await connection.query<{ affectedRows: number }[]>(updates.join(';'));
    if ([outcomes].flat().some(({ affectedRows }) => affectedRows !== 1)) return false;
    await connection.commit();
    return true;
  } finally {
    await connection.abandon();
  }
}
