import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { planAsLarge } from './as-large.ts';
import { startMysql } from '../support/mysql.ts';
import { runCorpus } from './corpus.ts';
import { runGenerated } from './generated.ts';

const usage = `Compares the router with unsplit tables, on one source and on two servers.

  npm run conformance -- <folder with fixtures.json and statements.json>
  npm run conformance -- --seeds 20 [--first-seed 1] [--statements 200]

With --port, statements go to two servers through a MySQL port, as text and prepared.
With --as-large, a table of three rows counts as large, and gets the plans of one.`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seeds: { type: 'string' },
    'first-seed': { type: 'string', default: '1' },
    statements: { type: 'string', default: '200' },
    'as-large': { type: 'boolean' },
    port: { type: 'boolean' },
    help: { type: 'boolean' },
  },
});
const [folder] = positionals;
const [seeds, firstSeed, statements] = [values.seeds, values['first-seed'], values.statements].map(Number);
const missing = folder && ['fixtures.json', 'statements.json'].find((file) => !existsSync(join(folder, file)));
if (values.help || missing || !(folder || (seeds > 0 && firstSeed >= 0 && statements > 0))) {
  console.error(missing ? `${folder} has no ${missing}` : usage);
  process.exit(values.help ? 0 : 2);
}

if (values['as-large']) planAsLarge();

async function* generated(servers, options) {
  for (let seed = firstSeed; seed < firstSeed + seeds; seed++) yield* runGenerated(seed, servers, statements, options);
}

async function check(layout, servers, options = {}) {
  const tallies = { reads: {}, writes: {} };
  for await (const { id, sql, params, via, verdict, detail } of folder
    ? runCorpus(folder, servers, options)
    : generated(servers, options)) {
    const tally = tallies[/^(\s|\/\*.*?\*\/)*(INSERT|REPLACE|UPDATE|DELETE)/is.test(sql) ? 'writes' : 'reads'];
    tally[verdict] = (tally[verdict] ?? 0) + 1;
    if (verdict === 'wrong' || verdict === 'refused') {
      console.log(
        `${verdict} on ${layout} (${[id, via].filter(Boolean).join(', ')}): ${sql} ${params?.length ? JSON.stringify(params) : ''}\n  ${detail}`,
      );
    }
  }
  return Object.entries(tallies).map(([kind, { right = 0, wrong = 0, refused = 0, invalid = 0 }]) => {
    const failed = wrong > 0 || right < 0.99 * (right + refused);
    if (failed) process.exitCode = 1;
    return `${failed ? 'FAIL' : 'ok  '} ${layout}, ${kind}: ${right} right, ${wrong} wrong, ${refused} refused, ${invalid} rejected by both`;
  });
}

const servers = await Promise.all([startMysql(), startMysql()]);
try {
  const checks = values.port
    ? [
        check('the port, as text', servers, { port: 'query' }),
        check('the port, prepared', servers, { port: 'execute' }),
      ]
    : [check('one source', [servers[1]]), check('two servers', servers)];
  console.log((await Promise.all(checks)).flat().join('\n'));
} finally {
  await Promise.all(servers.map((server) => server.stop()));
}
