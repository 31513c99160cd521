import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { judge } from './judge.ts';
import { openRig } from './rig.ts';

/** Runs each statement of a corpus folder with a source on each of `servers`, and gives it with its verdict. */
export async function* runCorpus(folder, servers, options = {}) {
  const read = (file) => JSON.parse(readFileSync(join(folder, file), 'utf8').replace(/^\uFEFF/, ''));
  const [fixtures, statements] = [read('fixtures.json'), read('statements.json')];
  const stray = statements.find(({ fixture }) => !fixtures[fixture]);
  if (stray) throw new Error(`fixtures.json lacks the fixture "${stray.fixture}"`);
  for (const [name, fixture] of Object.entries(fixtures)) {
    const rig = await openRig(servers, fixture, await rulesFor(fixture, servers), options);
    try {
      for (const statement of statements.filter((each) => each.fixture === name)) {
        yield { ...statement, ...(await judge(rig, { ...statement, volatile: statement.tags?.includes('volatile') })) };
      }
    } finally {
      await rig.close();
    }
  }
}

/** Tables with a shard key are split by it. Of the others, most are split by their first column, and some are broadcast or left whole. */
async function rulesFor({ ddl, tables, shardKeys = {}, generatedKeys = {} }, servers) {
  const database = new URL(await servers[0].createDatabase()).pathname.slice(1);
  await servers[0].query(ddl.join(';'), [], database);
  const rules = {};
  for (const [index, name] of Object.keys(tables).entries()) {
    const columns = await servers[0].query('SHOW COLUMNS FROM ??', [name], database);
    const indexes = await servers[0].query('SHOW INDEX FROM ?? WHERE Non_unique = 0', [name], database);
    const shardKey = shardKeys[name] ?? columns.find(({ Key, Type }) => Key === 'PRI' && /int|char/.test(Type))?.Field;
    const generated = generatedKeys[name] ?? columns.find(({ Extra }) => Extra.includes('auto_increment'))?.Field;
    const id = generated && { id: { column: generated, tag: name } };
    const enforced = indexes.filter(({ Column_name }) => Column_name === shardKey).map(({ Key_name }) => Key_name);
    const acceptUnique = [...new Set(indexes.map(({ Key_name }) => Key_name))].filter((key) => !enforced.includes(key));
    if (shardKeys[name] || (shardKey && index % 5 < 3))
      rules[name] = { shardKey, shards: index < 2 ? 4 : 3, acceptUnique, ...id };
    else if (index % 5 === 3) rules[name] = { broadcast: true, ...id };
  }
  return rules;
}
