import { messageOf, SegmintError } from '../../errors.js';
import { queryOnce, type ReshardSource } from '../../mysql/reshard-connection.js';
import { isDenied, missingRights } from '../../mysql/rights.js';
import type { Move } from '../job/move.js';
import type { Blockers } from './blockers.js';

const [triggerNeedsSuper, logsStatements] = [1419, 1665];

/** The errors of a trial that a setting of the server causes, rather than a missing right. */
const neededSettings: Record<number, string> = {
  [triggerNeedsSuper]: 'log_bin_trust_function_creators = 1, to create triggers',
  [logsStatements]: 'a binlog_format of ROW or MIXED',
};

/** Tries each right on a scratch table, since grants can come by role, by pattern or for single tables. */
export async function checkRights(move: Move, source: ReshardSource, blockers: Blockers): Promise<void> {
  const probe = `segmint_probe_${move.id}`;
  const hasOldTables = move.oldSources.includes(source);
  const trials = {
    DROP: `DROP TABLE IF EXISTS ${probe}`,
    CREATE: `CREATE TABLE ${probe} (id INT PRIMARY KEY)`,
    INSERT: `INSERT INTO ${probe} VALUES (1)`,
    SELECT: `SELECT id FROM ${probe}`,
    UPDATE: `UPDATE ${probe} SET id = 2`,
    DELETE: `DELETE FROM ${probe}`,
    'CREATE TEMPORARY TABLES': `CREATE TEMPORARY TABLE ${probe} (id INT PRIMARY KEY); DROP TEMPORARY TABLE ${probe}`,
    ...(hasOldTables && {
      TRIGGER: `CREATE TRIGGER ${probe} AFTER INSERT ON ${probe} FOR EACH ROW DO 1`,
      'LOCK TABLES': `LOCK TABLES ${probe} WRITE; UNLOCK TABLES`,
      ALTER: `ALTER TABLE ${probe} COMMENT ''`,
    }),
    ...((hasOldTables || move.jobs.some(({ schema }) => schema.foreignKeys.length > 0)) && {
      REFERENCES: `DROP TABLE ${probe};
        CREATE TABLE ${probe} (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES ${probe} (id))`,
    }),
  };
  const lacks = (needs: string, cure: string): void =>
    blockers.add(new SegmintError('SEGMINT_FORBIDDEN', `Resharding needs ${needs} on source ${source.name}; ${cure}`));
  const lacksRight = (right: string): void => lacks(`the ${right} privilege`, `grant it on ${source.database}.*`);
  try {
    for (const [right, sql] of Object.entries(trials)) {
      try {
        await queryOnce(source, sql);
      } catch (error) {
        if (error instanceof SegmintError) throw error;
        const { errno } = error as { errno: number };
        const setting = neededSettings[errno];
        if (setting) lacks(setting, 'have an administrator set that');
        else if (isDenied(error)) lacksRight(right);
        else lacks('to write', `it says "${messageOf(error)}"`);
        // The other trials need the scratch table, or would leave it behind, or would fail for the same reason.
        if (right !== 'DROP' && right !== 'CREATE' && errno !== logsStatements) continue;
        for (const other of await missingRights((sql) => source.control(sql))) if (other in trials) lacksRight(other);
        return;
      }
    }
  } finally {
    await source.control(trials.DROP).catch(() => {});
  }
}
