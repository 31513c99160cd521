// SEGMINT_KEY_SEEDS=40 tries every column type, with many more statements.
import t from 'tap';
import { runGenerated } from '../../conformance/generated.ts';
import { collect } from '../../conformance/judge.ts';
import { startServers } from '../../support/router.ts';

const servers = await startServers(t);

for (let seed = 1; seed <= Number(process.env.SEGMINT_KEY_SEEDS ?? 2); seed++) {
  const results = await collect(runGenerated(seed, servers, 100, { withKeys: true }));
  t.strictSame(
    results.filter(({ verdict }) => verdict === 'wrong' || verdict === 'refused'),
    [],
    `seed ${seed} agrees with unsplit tables`,
  );
  t.ok(results.filter(({ verdict }) => verdict === 'right').length > 60, 'and most statements succeed');
}
