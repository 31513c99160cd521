// Runs DDL, and sends itself a signal once a source has answered some of its SQL.
import { createRouter } from '../../src/router/index.ts';
import { afterStep } from './router-steps.ts';

const { config, sql, step, signal } = JSON.parse(process.argv[2]);
const db = await createRouter({ config });
afterStep(step, () => {
  console.log('reached');
  process.kill(process.pid, signal);
});
console.log(
  await db.query(sql).then(
    () => 'done',
    () => 'failed',
  ),
);
await db.end();
