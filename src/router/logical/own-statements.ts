import type { Answer } from '../backend/link.js';
import type { Layout } from '../catalog/layout.js';
import type { Admin, Statement } from '../sql/parse.js';
import { headOf } from '../sql/stored-code.js';
import { tableNames } from '../sql/table-names.js';
import { alterRoutine, createRoutine } from './code/routines.js';
import { createTrigger, dropTrigger } from './code/triggers.js';
import type { Caller, Context } from './context.js';
import { runDatabaseDdl } from './database-ddl.js';
import { maintain } from './reports/maintain.js';
import { selectAll } from './reports/report.js';
import { defineView, dropViews, renameView } from './views/view-ddl.js';

type Work = (context: Context, caller: Caller) => Promise<Answer>;

/** How to run a statement that changes something other than a table's definition. */
export function ownStatement({ sql: whole, root }: Statement<Admin>, layout: Layout): Work | undefined {
  const { tokens } = root;
  const sql = whole.slice(0, root.end);
  const head = headOf(tokens);
  const { verb, noun } = head;
  if (/^(ANALYZE|CHECK|CHECKSUM|OPTIMIZE|REPAIR)$/.test(verb))
    return async (context, caller) =>
      caller.sources.first.query(selectAll(await maintain(sql, tokens, context, caller)), caller.options);
  if (verb === 'RENAME') {
    const [from, to, more] = tableNames(tokens);
    const isView = from && layout.isOwnSchema(from.schema?.value) && layout.views.has(from.name.value);
    return isView && to && !more ? (context, caller) => renameView(from, to, context, caller) : undefined;
  }
  if (!/^(CREATE|ALTER|DROP)$/.test(verb)) return undefined;
  switch (noun) {
    case 'VIEW':
      return (context, caller) =>
        verb === 'DROP' ? dropViews(tokens, head.next, context, caller) : defineView(sql, context, caller);
    case 'DATABASE':
    case 'SCHEMA':
      return (context, caller) => runDatabaseDdl(sql, tokens, head, context, caller);
    case 'TRIGGER':
      return (context, caller) => (verb === 'DROP' ? dropTrigger : createTrigger)(sql, context, caller);
    case 'PROCEDURE':
    case 'FUNCTION':
    case 'EVENT':
      return (context, caller) =>
        (verb === 'CREATE' || (verb === 'ALTER' && noun === 'EVENT') ? createRoutine : alterRoutine)(
          sql,
          context,
          caller,
        );
    default:
      return undefined;
  }
}
