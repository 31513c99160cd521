import { eventually, freePort, launch, scratchFolder } from './processes.ts';

/** Starts a Redis that stores nothing, on a free loopback port. */
export async function startRedisServer(flags = [], launcher = launch) {
  const port = await freePort();
  const fixed = ['--bind', '127.0.0.1', '--port', port, '--save', '', '--appendonly', 'no', '--dir', scratchFolder()];
  const server = launcher('redis-server', [...fixed, ...flags].map(String));
  await eventually(() => server.output.stdout.includes('Ready to accept connections'));
  return { ...server, port };
}
