import t from 'tap';
import { startReplicatedPair } from '../support/replication.ts';
import { failoverScenario } from './failover-scenario.ts';

const { primary, replica, stopReplication, promote, stop } = await startReplicatedPair();
t.teardown(stop);

await t.test('a lagging replica is promoted', async (t) =>
  failoverScenario(t, {
    url: await primary.createDatabase(),
    replicaPort: replica.port,
    stopReplication,
    killPrimary: () => primary.stop(),
    promote,
  }),
);
