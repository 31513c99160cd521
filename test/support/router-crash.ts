// Makes one transfer, or runs `sql`, and sends itself a signal at one of its steps.
import { createRouter } from '../../src/router/index.ts';
import { afterStep, transfer } from './router-steps.ts';

const { config, step, signal, from, sql } = JSON.parse(process.argv[2]);
const db = await createRouter({ config });
afterStep(step, () => {
  console.log('reached');
  process.kill(process.pid, signal);
});
console.log(
  await (sql ? db.query(sql) : transfer(db, from, from + 1)).then(
    () => 'committed',
    () => 'failed',
  ),
);
await db.end();
