const { env } = process;

export const login = {
  host: '127.0.0.1',
  port: Number(env.DB_PORT),
  user: 'root',
  password: env.DB_PASSWORD,
  database: 'shop',
};

async function openLibrary() {
  const { createClient } = await import('../../../dist/client/index.js');
  const { createRouter } = await import('../../../dist/router/index.js');
  const ids = createClient({ urls: [env.IDS_URL], token: env.IDS_TOKEN });
  return { ids, db: await createRouter({ config: env.SHARD_FILE, ids, onWarning: () => {} }) };
}

const library = env.SHARD_FILE ? await openLibrary() : undefined;

/** The router, when the scenario runs over the library. */
export const db = library?.db;

export const NAMES = ['ann', 'bob', 'cy', 'dee', 'émile', 'flo'];

export function show(label, value) {
  console.log(`${label}: ${JSON.stringify(value, (_, part) => (typeof part === 'bigint' ? `${part}n` : part))}`);
}

/** Shows the error that `work` must end with. */
export async function showFailure(label, work, describe = (error) => [error.name, error.errno, error.code]) {
  try {
    await work();
  } catch (error) {
    return show(label, describe(error));
  }
  throw new Error(`${label} did not fail`);
}

export async function finish() {
  await library?.db.end();
  await library?.ids.close();
  console.log('done');
}
