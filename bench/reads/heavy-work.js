// A process of its own, so that its peak memory and its event loop are the router's.
import mysql from 'mysql2/promise';
import { createRouter } from '../../dist/router/index.js';
import { megabytesOf } from '../support/memory.js';

const { config, unsplitUrl, sql, copies, pointSql } = JSON.parse(process.argv[2]);
const db = unsplitUrl ? mysql.createPool(unsplitUrl) : await createRouter({ config });

/** Of reads that follow one another, until `isDone`. */
async function p99Ms(isDone) {
  const times = [];
  while (!isDone()) {
    const start = performance.now();
    await db.query(pointSql, [times.length % 1000]);
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)];
}
const after =
  (ms, end = performance.now() + ms) =>
  () =>
    performance.now() > end;

const result = {};
if (pointSql) {
  await p99Ms(after(1000));
  result.usualMs = await p99Ms(after(2000));
}
const cpuBefore = process.cpuUsage();
const start = performance.now();
const heavy = Promise.all(Array.from({ length: copies }, () => db.query(sql))).finally(
  () => (result.seconds = (performance.now() - start) / 1000),
);
if (pointSql) result.besideMs = await p99Ms(() => result.seconds !== undefined);
await heavy;
console.log(
  JSON.stringify({
    ...result,
    cpuMicroseconds: process.cpuUsage(cpuBefore).user,
    peakMb: megabytesOf('VmHWM'),
  }),
);
await db.end();
