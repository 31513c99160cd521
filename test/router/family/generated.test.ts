// SEGMINT_FAMILY_SEEDS=20 tries every kind of key with many rules and statements.
// On MySQL 9.7.4, seed 3 with orphans then fails: the unsplit table itself loses a row to a cascade, unless the server
// runs with --innodb-native-foreign-keys.
import t from 'tap';
import { familyStatementMaker, generateFamily } from '../../conformance/generate-families.ts';
import { runGenerated } from '../../conformance/generated.ts';
import { collect, judge } from '../../conformance/judge.ts';
import { seeded } from '../../conformance/random.ts';
import { openRig } from '../../conformance/rig.ts';
import { startServers } from '../../support/router.ts';

const servers = await startServers(t);
const seeds = Number(process.env.SEGMINT_FAMILY_SEEDS ?? 0);

/** Rows that hold both a duplicate and a missing parent fail for whichever a shard meets first. */
const eitherFault = (errnos) => errnos.includes(1062) && errnos.includes(1452);
const differs = ({ verdict, errnos }) =>
  verdict === 'invalid' ? errnos[0] !== errnos[1] && !eitherFault(errnos) : verdict !== 'right';

t.jobs = 2;

t.test('tables that live with their parents give the rows, counts and errors of unsplit tables', async (t) => {
  for (let seed = 1; seed <= (seeds || 2); seed++) {
    const results = await collect(runGenerated(seed, servers, seeds ? 100 : 20, { withParents: true }));
    t.strictSame(results.filter(differs), [], `seed ${seed}`);
    t.ok(results.filter(({ verdict }) => verdict === 'right').length > results.length / 2, 'and most succeed');
  }
});

t.test('and so they do while foreign keys go unchecked at times, and orphans pile up', async (t) => {
  for (let seed = 1; seed <= (seeds || 1); seed++) {
    const random = seeded(`orphans ${seed}`);
    const { fixture, rules, tables } = generateFamily(random, seed);
    const next = familyStatementMaker(random, tables);
    const rig = await openRig(servers, fixture, rules);
    const [db, unsplit] = await Promise.all([rig.db.getConnection(), rig.unsplit.getConnection()]);
    const faults = [];
    for (let index = 0; index < (seeds ? 100 : 25) && faults.length === 0; index++) {
      const checks = random.below(2);
      for (const session of [db, unsplit]) await session.query(`SET foreign_key_checks = ${checks}`);
      const { sql } = next();
      const verdict = await judge({ ...rig, db, unsplit, reload: async () => {} }, { sql });
      if (differs(verdict)) faults.push({ index, checks, sql, ...verdict });
    }
    for (const session of [db, unsplit]) session.release();
    await rig.close();
    t.strictSame(faults, [], `seed ${seed}`);
  }
});
