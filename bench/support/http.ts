import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ADMIN_TOKEN, call } from '../../test/support/node.ts';
import { eventually, launch, root, run, scratchFolder } from '../../test/support/processes.ts';
import { megabytesOf } from './memory.js';

/** Starts a Node program on the first core, and waits for its "listening" line. */
export async function startServer(path, args = [], env = {}, nodeFlags = []) {
  const server = launch('taskset', ['-c', '0', process.execPath, ...nodeFlags, join(root, path), ...args], { env });
  const line = await eventually(() => /^.*"listening".*$/m.exec(server.output.stdout)?.[0]);
  const listening = JSON.parse(line);
  return {
    ...server,
    ...listening,
    call: (...args) => call(listening.url, ...args),
    residentMegabytes: () => megabytesOf('VmRSS', server.child.pid),
    peakMegabytes: () => megabytesOf('VmHWM', server.child.pid),
  };
}

/** The built node, with a token and metrics on. */
export function startBuiltNode(databaseUrl, env = {}, nodeFlags = []) {
  const settings = { SEGMINT_DATABASE_URL: databaseUrl, SEGMINT_PORT: '0', SEGMINT_ADMIN_TOKEN: ADMIN_TOKEN, ...env };
  return startServer('dist/cli/main.js', ['serve'], settings, nodeFlags);
}

export const startBareFastify = () => startServer('bench/baselines/fastify.js');

/**
 * Loads `url` with wrk on the second core. With `variants`, each request has a number below that in place of `{n}`.
 * Throws if any request fails.
 */
export async function wrk(
  url,
  { method = 'POST', seconds = 2, connections = 64, token = ADMIN_TOKEN, body, variants } = {},
) {
  const script = join(scratchFolder(), 'load.lua');
  writeFileSync(
    script,
    `wrk.method = "${method}"
    ${token ? `wrk.headers["Authorization"] = "Bearer ${token}"` : ''}
    ${body ? `wrk.headers["Content-Type"] = "application/json"; wrk.body = [==[${JSON.stringify(body)}]==]` : ''}
    ${
      variants
        ? `local turn = 0
          function request()
            turn = (turn + 1) % ${variants}
            return wrk.format(nil, (wrk.path:gsub("{n}", turn)), nil, wrk.body and (wrk.body:gsub("{n}", turn)))
          end`
        : ''
    }
    function done(summary, latency)
      local e = summary.errors
      print(string.format("%f %f %d", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout))
    end`,
  );
  const flags = ['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout', '10s', '-s', script];
  const { stdout } = await run('taskset', ['-c', '1', 'wrk', ...flags, url]);
  const [perSecond, p99Ms, failed] = stdout.trim().split('\n').at(-1).split(' ').map(Number);
  if (failed > 0) throw new Error(`${failed} requests to ${url} failed:\n${stdout}`);
  return { perSecond, p99Ms };
}
