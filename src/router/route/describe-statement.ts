import mysql from 'mysql2';
import { hasCode } from '../../errors.js';
import type { Description } from '../../mysql/client/exchanges.js';
import { Column } from '../../mysql/protocol/column.js';
import type { StatementPlanner } from '../plan/plan.js';
import { planTrial } from '../plan/trial.js';
import type { Dml } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { type Describer, isMistake } from './describer.js';

const anyValue = Column.of({
  schema: '',
  table: '',
  orgTable: '',
  name: '?',
  orgName: '',
  characterSet: mysql.Charsets.BINARY,
  columnLength: 0,
  columnType: mysql.Types.VAR_STRING,
  flags: 0,
  decimals: 0,
});

/** For a statement whose columns, if it has any, are known only once it runs. */
export function vagueDescription({ statement }: Bound): Description {
  return { parameters: statement.params.map(() => anyValue), columns: [] };
}

/** Answers a caller's PREPARE. Its values are not known yet, so any source that is up will do. */
export async function describeStatement(
  server: Describer,
  bound: Bound<Dml>,
  { prepared, routing }: StatementPlanner,
): Promise<Description> {
  const down = new Set<string>();
  for (;;) {
    const routes = new Map(
      routing.map(({ ref, all }) => {
        const up = all.filter((shard) => !down.has(ref.table.nodes[shard]?.source ?? ''));
        return [ref, up.length > 0 ? up : all];
      }),
    );
    const { source, edits, hasStandIn } = planTrial(bound, prepared, routes);
    try {
      const { sql } = bound.sendable(bound.statement.root, edits);
      const { parameters, columns } = await server.describe({ source, nodes: [], sql });
      const fits = parameters.length === bound.statement.params.length;
      return { parameters: fits ? parameters : vagueDescription(bound).parameters, columns };
    } catch (error) {
      if (hasStandIn && isMistake(error)) return vagueDescription(bound);
      if (!hasCode(error, 'SEGMINT_UNAVAILABLE') || down.has(source)) throw error;
      down.add(source);
    }
  }
}
