// Loaded into a node with --import. On SIGUSR2 it forces a collection, and prints what is still in use.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

process.on('SIGUSR2', () => {
  // The second pass sees the buffers that the first one freed.
  collect();
  collect();
  const { heapUsed, external } = process.memoryUsage();
  console.log(JSON.stringify({ event: 'heap', megabytes: (heapUsed + external) / 2 ** 20 }));
});
