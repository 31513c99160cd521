import t from 'tap';
import { startMysql } from '../support/mysql.ts';
import { killScenario } from './kill-scenario.ts';

const server = await startMysql();
t.teardown(() => server.stop());

await t.test('killed nodes and a killed database repeat no ID', async (t) =>
  killScenario(t, server, await server.createDatabase()),
);
