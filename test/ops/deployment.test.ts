import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { Pool } from 'undici';
import { startMysql } from '../support/mysql.ts';
import { ADMIN_TOKEN, call } from '../support/node.ts';
import { eventually, freePort, launch, scratchFolder } from '../support/processes.ts';
import { container, podAddress, readYaml, startPod } from './manifests.ts';

const database = await startMysql();
t.teardown(() => database.stop());

/** With no retries, so that the balancer hides no failure. It learns of a stop only from the readiness probe. */
async function startBalancer(addresses) {
  const { httpGet, periodSeconds, timeoutSeconds, failureThreshold } = container.readinessProbe;
  const [port, config] = [await freePort(), join(scratchFolder(), 'haproxy.cfg')];
  const lines = [
    'global\n maxconn 200\n nbthread 1',
    `listen segmint\n mode http\n bind 127.0.0.1:${port}\n balance roundrobin\n retries 0\n http-reuse always`,
    ...['connect', 'client', 'server'].map((side) => ` timeout ${side} 30s`),
    ` timeout check ${timeoutSeconds}s\n option httpchk GET ${httpGet.path}\n http-response set-header served-by %s`,
    ` default-server check inter ${periodSeconds}s downinter 200ms fall ${failureThreshold} rise 1`,
    ...addresses.map((address) => ` server ${address} ${address}:8080`),
  ];
  writeFileSync(config, `${lines.join('\n')}\n`);
  return { ...launch('haproxy', ['-db', '-f', config]), url: `http://127.0.0.1:${port}` };
}

t.jobs = 2;

t.test('a rolling restart behind HAProxy fails no request', async (t) => {
  const databaseUrl = await database.createDatabase();
  const addresses = [1, 2, 3, 4, 5, 6].map(podAddress);
  const start = (address) => startPod({ address, databaseUrl });
  const old = await Promise.all(addresses.slice(0, 3).map(start));
  await call(old[0].url, 'PUT', '/v1/tags/order', { step: 100 });
  const balancer = await startBalancer(addresses);
  t.teardown(() => balancer.kill());
  // HAProxy takes every server for healthy until its first check.
  await eventually(() => addresses.slice(3).every((address) => balancer.output.stderr.includes(`${address} is DOWN`)));

  const pool = new Pool(balancer.url, { connections: 8 });
  const [ids, failures, servers] = [[], [], new Set()];
  let loading = true;
  const load = Array.from({ length: 8 }, async (_, caller) => {
    const path = caller % 2 ? '/v1/tags/order/ids' : '/v1/snowflakes';
    while (loading) {
      try {
        const { statusCode, headers, body } = await pool.request({
          method: 'POST',
          path,
          headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
        });
        const text = await body.text();
        if (statusCode !== 200) throw new Error(`${statusCode} ${text}`);
        ids.push(JSON.parse(text).ids[0]);
        servers.add(headers['served-by']);
      } catch (error) {
        failures.push(error.message);
      }
      await sleep(5);
    }
  });
  await eventually(() => servers.size === 3);

  // As a Deployment does: once a new pod is ready an old one gets SIGTERM, and the next starts while that one drains.
  const fresh = [];
  for (const [index, pod] of old.entries()) {
    fresh.push(await start(addresses[index + 3]));
    await eventually(() => servers.has(addresses[index + 3]));
    void pod.kill('SIGTERM');
  }
  t.same(
    (await Promise.all(old.map(({ exited }) => exited))).map(({ code }) => code),
    [0, 0, 0],
  );
  const drawn = ids.length;
  await eventually(() => ids.length > drawn + 100);
  loading = false;
  await Promise.all(load);
  await pool.close();

  t.same(failures.slice(0, 5), [], `no failure in ${ids.length} requests`);
  t.equal(new Set(ids).size, ids.length, 'no duplicate');
  const registered = await database.query('SELECT * FROM segmint_nodes', [], new URL(databaseUrl).pathname.slice(1));
  t.equal(registered.length, 3, 'the old nodes have left the registry');
  await Promise.all(fresh.map((pod) => pod.kill()));
});

t.test('the Leaf overlay serves callers with no token, and its probes pass through an outage', async (t) => {
  const own = await startMysql();
  const databaseUrl = await own.createDatabase('leaf');
  await own.query(
    `CREATE TABLE leaf.leaf_alloc (biz_tag varchar(128) PRIMARY KEY, max_id bigint NOT NULL DEFAULT 1, step int NOT NULL,
       description varchar(256), update_time timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP);
     INSERT INTO leaf.leaf_alloc (biz_tag, max_id, step) VALUES ('order', 5001, 1000)`,
  );
  const extraEnv = [
    ...readYaml('k8s/overlays/leaf/deployment.yaml').spec.template.spec.containers[0].env,
    { name: 'SEGMINT_PORT', value: 'tcp://127.0.0.1:8080' },
  ];
  const pod = await startPod({ address: podAddress(7), databaseUrl, extraEnv });
  t.teardown(() => pod.kill());
  const draw = async () => (await call(pod.url, 'POST', '/v1/tags/order/ids', undefined, {})).body.ids;
  t.same(await draw(), ['5001']);

  await own.stop();
  await eventually(async () => (await call(pod.url, 'GET', '/readyz')).body.store === 'down');
  t.same(await Promise.all(['startup', 'readiness', 'liveness'].map(pod.probe)), [200, 200, 200]);
  t.same(await draw(), ['5002']);
});

t.test('a pod never uses a store of its own', async (t) => {
  for (const databaseUrl of [undefined, '', `sqlite:${scratchFolder()}/store.db`]) {
    await t.rejects(startPod({ address: podAddress(8), databaseUrl }), /Set SEGMINT_DATABASE_URL to a database server/);
  }
});
