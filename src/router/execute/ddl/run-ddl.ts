import type { Answer, RowOptions } from '../../backend/link.js';
import { onlyDescribes, planDdl } from '../../plan/ddl/plan-ddl.js';
import { refuse } from '../../refuse.js';
import type { Bound } from '../../sql/bound.js';
import type { Admin } from '../../sql/parse.js';
import { combine } from '../header.js';
import { describe, showTables } from './describe.js';
import type { DdlContext } from './hooks.js';
import { TableDdl } from './table-ddl.js';

/** Runs DDL, SHOW and the like. As in MySQL, DDL first commits the open transaction, which `commit` does. */
export async function runDdl(
  cluster: DdlContext,
  bound: Bound<Admin>,
  options: RowOptions | undefined,
  commit: () => Promise<void>,
): Promise<Answer> {
  const { catalog, sources } = cluster;
  const layout = await catalog.refresh({ thorough: !onlyDescribes(bound.statement.root) });
  const plan = planDdl(bound, layout);
  const changingTables = async (change: () => Promise<Answer>): Promise<Answer> => {
    await commit();
    return change().finally(() => catalog.refresh({ thorough: true }).catch(() => {}));
  };
  switch (plan.kind) {
    case 'first source': {
      const send = (): Promise<Answer> => sources.first.query(plan.sql, options);
      return plan.changesTables ? changingTables(send) : send();
    }
    case 'list tables':
      return showTables(sources.first, layout.tables, plan.likeSql, options);
    case 'describe':
      return describe(sources, plan.table, plan.sql, options);
    case 'each shard':
      return changingTables(async () => {
        const { ddl } = plan;
        const tables = await Promise.all(ddl.tables.map(({ name }) => layout.table(name.value)));
        const moving = ddl.action !== 'maintain' && tables.find(({ reshard }) => reshard);
        if (moving) refuse(`DDL on ${moving.name} during its reshard; run segmint reshard cleanup or rollback first`);
        const answers: Answer[] = [];
        for (const table of tables)
          answers.push(await new TableDdl(cluster, layout, { bound, ddl, table }).run(options));
        return combine(answers);
      });
  }
}
