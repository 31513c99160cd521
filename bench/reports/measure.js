// A process of its own, so that its peak memory is the router's.
import { deepStrictEqual } from 'node:assert';
import mysql from 'mysql2/promise';
import { createRouter } from '../../dist/router/index.js';
import { megabytesOf } from '../support/memory.js';

const { config, tenth, unsplitUrl, reports, latest } = JSON.parse(process.argv[2]);
const [db, small] = await Promise.all([config, tenth].map((each) => createRouter({ config: each })));
const unsplit = mysql.createPool({ uri: unsplitUrl, supportBigNumbers: true, bigNumberStrings: true });

/** Runs each in turn until `ms` have passed, and gives each one's rows and median time. */
async function timed(runs, ms) {
  const results = runs.map(() => ({ times: [] }));
  const deadline = performance.now() + ms;
  do {
    for (const [at, [pool, sql]] of runs.entries()) {
      const started = performance.now();
      [results[at].rows] = await pool.query({ sql, rowsAsArray: true });
      results[at].times.push(performance.now() - started);
    }
  } while (performance.now() < deadline);
  return results.map(({ rows, times }) => ({
    // A server picks the size of a computed integer by its plan.
    rows: rows.map((row) => row.map(String)),
    ms: times.sort((a, b) => a - b)[(times.length - 1) >> 1],
  }));
}

const transacting = { query: (request) => db.transaction((tx) => tx.query(request)) };
const times = {};
for (const [name, sql] of Object.entries(reports)) {
  const [split, whole] = await timed(
    [db, unsplit].map((pool) => [pool, sql]),
    2000,
  );
  deepStrictEqual(split.rows, whole.rows, `${name}: the answers differ`);
  const [inside] = await timed([[transacting, sql]], 300);
  deepStrictEqual(inside.rows, whole.rows, `${name}: the answers differ in a transaction`);
  times[name] = { value: split.ms, inTransaction: inside.ms, baseline: whole.ms, plan: (await db.explain(sql)).plan };
}
const [joined, alone, joinedTenth] = await timed(
  [
    [db, latest.joined],
    [db, latest.alone],
    [small, latest.joined],
  ],
  3000,
);
deepStrictEqual(joined.rows, (await timed([[unsplit, latest.joined]], 0))[0].rows, 'the latest orders differ');

const peakMb = megabytesOf('VmHWM');
console.log(JSON.stringify({ times, joined: joined.ms, alone: alone.ms, joinedTenth: joinedTenth.ms, peakMb }));
await Promise.all([db.end(), small.end(), unsplit.end()]);
