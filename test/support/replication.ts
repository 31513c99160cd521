import { isMariaDb, startMysql } from './mysql.ts';

const REPLICATION = isMariaDb
  ? {
      args: ['--log-slave-updates'],
      follow: `CHANGE MASTER TO master_host = '127.0.0.1', master_user = 'root', master_port = ?,
        master_use_gtid = current_pos; START SLAVE`,
      position: 'SELECT @@gtid_binlog_pos AS position',
      wait: 'SELECT MASTER_GTID_WAIT(?, 30) AS late',
    }
  : {
      args: ['--gtid-mode=ON', '--enforce-gtid-consistency'],
      follow: `CHANGE REPLICATION SOURCE TO source_host = '127.0.0.1', source_user = 'root', source_port = ?,
        source_auto_position = 1, source_ssl = 0, get_source_public_key = 1; START REPLICA`,
      position: 'SELECT @@gtid_executed AS position',
      wait: 'SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 30) AS late',
    };

/** Options for a server that keeps a binary log with GTIDs. */
export const gtidOptions = (serverId) => [`--server-id=${serverId}`, '--log-bin=binlog', ...REPLICATION.args];

/** A primary, and a read-only replica that follows it by GTID. */
export async function startReplicatedPair({ stock = false } = {}) {
  const [primary, replica] = await Promise.all([
    startMysql({ stock, args: gtidOptions(1) }),
    startMysql({ stock, args: [...gtidOptions(2), '--read-only'] }),
  ]);
  await replica.query(REPLICATION.follow, [primary.port]);
  return {
    primary,
    replica,
    /** Lets the replica catch up first. */
    async stopReplication() {
      const [{ position }] = await primary.query(REPLICATION.position);
      const [{ late }] = await replica.query(REPLICATION.wait, [position]);
      if (Number(late) !== 0) throw new Error('The replica did not catch up');
      await replica.query('STOP REPLICA');
    },
    promote: () => replica.query('RESET REPLICA ALL; SET GLOBAL read_only = 0'),
    stop: () => Promise.all([primary.stop(), replica.stop()]),
  };
}
