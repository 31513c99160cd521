// SEGMINT_KEY_SEEDS=40 tries every column type, with many more statements.
import t from 'tap';
import { runGenerated } from '../../conformance/generated.ts';
import { collect } from '../../conformance/judge.ts';
import { startServers } from '../../support/router.ts';

const servers = await startServers(t);

const differs = ({ verdict, errnos }) => (verdict === 'invalid' ? errnos[0] !== errnos[1] : verdict !== 'right');

t.test('statements that collide on keys give the rows, counts and errors of unsplit tables', async (t) => {
  for (let seed = 1; seed <= Number(process.env.SEGMINT_KEY_SEEDS ?? 1); seed++) {
    const results = await collect(runGenerated(seed, servers, 100, { withKeys: true }));
    t.strictSame(results.filter(differs), [], `seed ${seed}`);
    t.ok(results.filter(({ verdict }) => verdict === 'right').length > 60, 'and most succeed');
  }
});
