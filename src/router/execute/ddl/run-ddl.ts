import type { Answer, RowOptions } from '../../backend/link.js';
import { bytesOfCopies } from '../../plan/copied-text.js';
import { onlyDescribes, planDdl } from '../../plan/ddl/plan-ddl.js';
import type { Bound } from '../../sql/bound.js';
import { parseDdl } from '../../sql/parse-ddl.js';
import type { Admin } from '../../sql/parse.js';
import { admitCopies } from '../admit-copies.js';
import type { Limits } from '../execution.js';
import type { DdlContext } from './hooks.js';
import { rereadDefaults } from './links.js';
import { TableDdl } from './table-ddl.js';

/** Runs DDL on tables, or a SHOW about the server. As in MySQL, DDL first commits the open transaction, which `commit` does. */
export async function runDdl(
  cluster: DdlContext,
  bound: Bound<Admin>,
  options: RowOptions | undefined,
  commit: () => Promise<void>,
  limits: Limits,
): Promise<Answer> {
  const { catalog, sources } = cluster;
  const about = bound.statement.root.tokens.map(({ value }) => value);
  const ddl = parseDdl(bound.statement);
  const changing = ddl ? [...ddl.tables, ...ddl.newNames].map(({ name }) => name.value) : about;
  const layout = await catalog.refresh({ thorough: !onlyDescribes(bound.statement.root), about, changing });
  const plan = planDdl(bound, layout, onlyDescribes(bound.statement.root) ? [] : await catalog.journal());
  if (plan.kind === 'each shard' && limits.maxCopiedBytes !== undefined) {
    const shards = changing.reduce((most, name) => Math.max(most, layout.tables.get(name)?.nodes.length ?? 1), 1);
    // A job's record holds the text too.
    admitCopies(bound, { bytes: 2 * bytesOfCopies(bound, shards), shards }, limits);
  }
  const changingTables = async (change: () => Promise<Answer>): Promise<Answer> => {
    await commit();
    let unread = changing;
    try {
      const answer = await change();
      // A job that succeeds ends by reading the listed tables that it has changed.
      if (plan.kind === 'each shard') unread = changing.filter((name) => !catalog.layout.tables.has(name));
      return answer;
    } finally {
      await catalog.refresh({ thorough: true, about: unread, changing }).catch(() => {});
    }
  };
  switch (plan.kind) {
    case 'first source':
      if (!plan.changesTables) return sources.first.query(plan.sql, options);
      return changingTables(async () => {
        const link = await sources.first.acquire('statement');
        try {
          await rereadDefaults(link, sources.first.database);
          return await link.query(plan.sql, options);
        } finally {
          link.release();
        }
      });
    case 'each shard':
      return changingTables(() => new TableDdl(cluster, { bound, ddl: plan.ddl, layout }, options).run());
  }
}
