import { setImmediate as turn } from 'node:timers/promises';
import { createClient } from '../../dist/client/index.js';
import { startMysql } from '../../test/support/mysql.ts';
import { ADMIN_TOKEN } from '../../test/support/node.ts';
import { alternate, report } from '../report.ts';
import { startBuiltNode } from '../support/http.ts';
import { callsPerSecond } from '../support/timing.ts';

const BATCH = 100_000;

const database = await startMysql({ durable: true });
const node = await startBuiltNode(await database.createDatabase());
const connect = () => createClient({ urls: [node.url], token: ADMIN_TOKEN });

/** The least that a source of IDs could do. */
class Counter {
  constructor(first) {
    this.value = first;
  }
  tryNextNumber() {
    return this.value++;
  }
}

/**
 * Compiles a loop of its own for each source, as each call site in a program has. The event loop turns between
 * batches, and every ID is checked against the last, so that none is optimised away.
 */
function idsPerSecond(open, method, zero) {
  const drawBatch = new Function(
    'source',
    `let last = ${zero}; // ${Math.random()}
    for (let drawn = 0; drawn < ${BATCH}; drawn++) {
      const id = source.${method}();
      if (id === undefined) return drawn;
      if (id <= last) throw new Error('An ID did not rise');
      last = id;
    }
    return ${BATCH};`,
  );
  return async () => {
    const source = await open();
    const startedMs = performance.now();
    let drawn = 0;
    while (performance.now() - startedMs < 1000) {
      const batch = drawBatch(source);
      drawn += batch;
      await (batch < BATCH ? source.next() : turn());
    }
    return (drawn * 1000) / (performance.now() - startedMs);
  };
}

// Each round starts a new client on a new tag, so it includes every refill from the smallest block up.
const clients = [];
const sequenceFrom = (start) => async () => {
  const tag = `tag${clients.push(connect())}`;
  await node.call('PUT', `/v1/tags/${tag}`, { start: String(start) });
  return clients.at(-1).sequence(tag);
};
const counterFrom = (start) => idsPerSecond(() => new Counter(Number(start)), 'tryNextNumber', '0');
const unit = 'IDs/s';

// From 1 comes first: once V8 has seen a large number in a field, it keeps that field as a float.
let fromOne;
for (const [name, start] of [
  ['1', 1n],
  ['2^40', 2n ** 40n],
]) {
  const [value, baseline] = await alternate([
    idsPerSecond(sequenceFrom(start), 'tryNextNumber', '0'),
    counterFrom(start),
  ]);
  fromOne ??= baseline;
  report(`Client, tryNextNumber from ${name}, against a counter from there`, { value, baseline, unit, atLeast: 0.4 });
}
for (const [name, start] of [
  ['1', 1n],
  ['2^40', 2n ** 40n],
  ['2^62', 2n ** 62n],
]) {
  const [value] = await alternate([idsPerSecond(sequenceFrom(start), 'tryNext', '0n')]);
  report(`Client, tryNext from ${name}, against a counter from 1`, { value, baseline: fromOne, unit, atLeast: 0.2 });
}

const ids = clients[0];
await node.call('PUT', '/v1/tags/strict', { ordered: true });
const awaited = {
  'awaited next': () => callsPerSecond(() => ids.next('tag1'), { batch: 1000 }),
  'nextMany of 1,000': async () => 1000 * (await callsPerSecond(() => ids.nextMany('tag1', 1000))),
  'ordered tag, one caller': () => callsPerSecond(() => ids.next('strict')),
  'ordered tag, 64 callers': () => callsPerSecond(() => ids.next('strict'), { callers: 64 }),
  'snowflakes, one caller': () => callsPerSecond(() => ids.nextSnowflake()),
  'snowflakes, 64 callers': () => callsPerSecond(() => ids.nextSnowflake(), { callers: 64 }),
};
for (const [name, measure] of Object.entries(awaited)) report(`Client, ${name}`, { value: await measure(), unit });

for (const client of clients) await client.close();
await node.kill('SIGTERM');
await database.stop();
