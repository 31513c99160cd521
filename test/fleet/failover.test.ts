import t from 'tap';
import { startMysql } from '../support/mysql.ts';
import { failoverScenario } from './failover-scenario.ts';

const [primary, replica] = await Promise.all([
  startMysql({ args: ['--server-id=1', '--log-bin=binlog'] }),
  startMysql({ args: ['--server-id=2', '--read-only'] }),
]);
t.teardown(() => Promise.all([primary.stop(), replica.stop()]));

const position = async () => (await primary.query('SHOW MASTER STATUS'))[0];
const start = await position();
await replica.query(
  "CHANGE MASTER TO master_host = '127.0.0.1', master_user = 'root', master_port = ?, master_log_file = ?, master_log_pos = ?; START SLAVE",
  [primary.port, start.File, Number(start.Position)],
);

await t.test('a lagging replica is promoted', async (t) =>
  failoverScenario(t, {
    url: await primary.createDatabase(),
    replicaPort: replica.port,
    async stopReplication() {
      const { File, Position } = await position();
      await replica.query('SELECT MASTER_POS_WAIT(?, ?, 30); STOP SLAVE', [File, Number(Position)]);
    },
    killPrimary: () => primary.stop(),
    promote: () => replica.query('RESET SLAVE ALL; SET GLOBAL read_only = 0'),
  }),
);
