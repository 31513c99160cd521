import { cpSync, existsSync, readFileSync, renameSync } from 'node:fs';
import { basename, join } from 'node:path';
import t from 'tap';
import { startMysql } from '../support/mysql.ts';
import { ADMIN_TOKEN, call } from '../support/node.ts';
import { eventually, launch, root, run, scratchFolder } from '../support/processes.ts';
import { container, pod, podAddress, readYaml } from './manifests.ts';

const read = (name) => readFileSync(join(root, name), 'utf8');
const context = read('.dockerignore').match(/(?<=^!).*/gm);

/** Follows the Dockerfile with no engine: each stage is an empty folder that stands for /app, and Node is this machine's. */
async function build() {
  const stages = new Map();
  let stage;
  for (const [, word, rest] of read('Dockerfile')
    .replaceAll('\\\n', '')
    .matchAll(/^([A-Z]+) (.*)$/gm)) {
    const args = rest.split(' ');
    if (word === 'FROM') stages.set(args[2], (stage = { folder: scratchFolder(), env: {} }));
    else if (word === 'RUN')
      await run('sh', ['-c', rest], { cwd: stage.folder, env: { npm_config_prefer_offline: 'true' } });
    else if (word === 'COPY') copy(args, stage.folder, stages);
    else if (word === 'ENV') {
      const [name, value] = rest.split('=');
      stage.env[name] = value.replace('/app', stage.folder).replace('$PATH', process.env.PATH);
    } else stage[word] = rest.startsWith('[') ? JSON.parse(rest) : rest;
  }
  return stage;
}

function copy(args, folder, stages) {
  const from = args[0].startsWith('--from=') && stages.get(args.shift().slice('--from='.length));
  const target = args.pop();
  for (const source of args) {
    const destination = join(folder, target, target.endsWith('/') ? basename(source) : '');
    if (from) renameSync(source.replace('/app', from.folder), destination);
    else if (context.includes(source)) cpSync(join(root, source), destination, { recursive: true });
    else throw new Error(`.dockerignore leaves out ${source}`);
  }
}

const [image, database] = await Promise.all([build(), startMysql()]);
t.teardown(() => database.stop());
const host = podAddress(1);
const inImage = ([command, ...args], env = {}) =>
  launch(command, args, { cwd: image.folder, env: { ...image.env, SEGMINT_HOST: host, ...env } });

t.test('it holds production dependencies only, and fits the Deployment', async (t) => {
  const has = (name) => existsSync(join(image.folder, 'node_modules', name));
  t.same(['fastify', 'mysql2', 'pg', 'oracledb', 'typescript', 'tap', 'eslint'].filter(has), [
    'fastify',
    'mysql2',
    'pg',
    'oracledb',
  ]);
  t.equal(image.USER, `${pod.securityContext.runAsUser}:${pod.securityContext.runAsGroup}`);
  t.same([...image.ENTRYPOINT, ...image.CMD], container.command);
});

t.test('it refuses to start with no database, even on loopback', async (t) => {
  t.match(await inImage(container.command).exited, { code: 1, stderr: /Set SEGMINT_DATABASE_URL/ });
  t.notOk(existsSync(join(image.folder, 'data')));
});

t.test("it serves with the compose file's environment, and stops on SIGTERM", async (t) => {
  const { environment, healthcheck } = readYaml('compose.yaml').services['node-a'];
  const env = {
    ...environment,
    SEGMINT_DATABASE_URL: await database.createDatabase(),
    SEGMINT_ADMIN_TOKEN: ADMIN_TOKEN,
  };
  const node = inImage(container.command, env);
  const check = healthcheck.test.slice(1).map((arg) => arg.replace('127.0.0.1', host));
  await eventually(async () => node.child.exitCode !== null || (await inImage(check).exited).code === 0);
  t.equal(node.output.stderr, '');
  t.has(await inImage(['segmint', 'tag', 'create', 'order'], env).exited, { code: 0 });
  t.same((await call(`http://${host}:8080`, 'POST', '/v1/tags/order/ids')).body, { ids: ['1'] });
  t.equal((await node.kill('SIGTERM')).code, 0);
});
