// A process of its own, so that its peak memory is the stream's.
import { createRouter } from '../../dist/router/index.js';
import { megabytesOf } from '../support/memory.js';

const [config, sql] = process.argv.slice(2);
const db = await createRouter({ config: JSON.parse(config) });
const start = performance.now();
let count = 0;
for await (const row of db.stream(sql)) if (row.id) count++;
const seconds = (performance.now() - start) / 1000;
console.log(JSON.stringify({ count, seconds, peakMb: megabytesOf('VmHWM') }));
await db.end();
