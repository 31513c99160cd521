// SEGMINT_FAMILY_SEEDS=20 tries every kind of key with many rules and statements.
import t from 'tap';
import { runGenerated } from '../../conformance/generated.ts';
import { collect } from '../../conformance/judge.ts';
import { startServers } from '../../support/router.ts';

const servers = await startServers(t);
const seeds = Number(process.env.SEGMINT_FAMILY_SEEDS ?? 0);

/** Rows that hold both a duplicate and a missing parent fail for whichever a shard meets first. */
const eitherFault = (errnos) => errnos.includes(1062) && errnos.includes(1452);
const differs = ({ verdict, errnos }) =>
  verdict === 'invalid' ? errnos[0] !== errnos[1] && !eitherFault(errnos) : verdict !== 'right';

t.test('tables that live with their parents give the rows, counts and errors of unsplit tables', async (t) => {
  for (let seed = 1; seed <= (seeds || 2); seed++) {
    const results = await collect(runGenerated(seed, servers, seeds ? 100 : 20, { withParents: true }));
    t.strictSame(results.filter(differs), [], `seed ${seed}`);
    t.ok(results.filter(({ verdict }) => verdict === 'right').length > results.length / 2, 'and most succeed');
  }
});
