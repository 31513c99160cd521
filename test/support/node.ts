import { eventually, launchScript } from './processes.ts';

export const ADMIN_TOKEN = 'admin-token-for-tests';

/** Runs the `segmint` command to its end. Gives its code, stdout and stderr. */
export function segmint(args, env = {}, options = {}) {
  return launchScript('src/cli/main.ts', args, { env, ...options }).exited;
}

/** Sends one request, and gives its status, headers and parsed body. */
export async function call(url, method, path, body = undefined, headers = { authorization: `Bearer ${ADMIN_TOKEN}` }) {
  const response = await fetch(url + path, {
    method,
    headers: body === undefined ? headers : { ...headers, 'content-type': 'application/json' },
    body: body === undefined ? undefined : JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  });
  const text = await response.text();
  const isJson = /json/.test(response.headers.get('content-type') ?? '');
  return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
}

/** Starts `segmint serve` as a process of its own, on a free loopback port. */
export async function startNode(databaseUrl, env = {}, { script = 'src/cli/main.ts', ...options } = {}) {
  const process = launchScript(script, ['serve'], {
    env: { SEGMINT_DATABASE_URL: databaseUrl, SEGMINT_PORT: '0', SEGMINT_ADMIN_TOKEN: ADMIN_TOKEN, ...env },
    ...options,
  });
  const logs = () =>
    process.output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const listening = await eventually(
    () => process.child.exitCode !== null || logs().find(({ event }) => event === 'listening'),
  );
  if (!listening.url) throw new Error(`The node did not start: ${(await process.exited).stderr}`);
  const { url, nodeId } = listening;

  async function draw(path) {
    const { status, body } = await call(url, 'POST', path);
    if (status !== 200) throw Object.assign(new Error(body.detail), { status, code: body.code });
    return body.ids.map(BigInt);
  }
  return {
    ...process,
    url,
    nodeId,
    listening,
    logs,
    call: (...args) => call(url, ...args),
    ids: (tag, count = 1) => draw(`/v1/tags/${tag}/ids?count=${count}`),
    snowflakes: (count = 1) => draw(`/v1/snowflakes?count=${count}`),
    /** The sum of the samples whose line starts with `prefix`. */
    async metric(prefix) {
      const lines = (await call(url, 'GET', '/metrics')).body.split('\n').filter((line) => line.startsWith(prefix));
      return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    },
  };
}
