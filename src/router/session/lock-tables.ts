import { mysqlError } from '../../mysql/errors.js';
import { quoteName } from '../../mysql/quote.js';
import { refuse } from '../refuse.js';
import type { Dml } from '../sql/ast.js';
import { Bound } from '../sql/bound.js';
import type { TableLock } from '../sql/parse-session.js';
import { parse, type Statement } from '../sql/parse.js';
import type { Context } from './context.js';
import { Patience } from './lock-watch.js';
import { TableLocks, type WantedLock } from './table-locks.js';
import { tablesIn, usesOf, withTablesReached } from './table-uses.js';

type Asker = Pick<Context, 'view' | 'state' | 'observed'>;

/** MySQL's own default is a year. */
const defaultWaitSeconds = 3600;

/** No tables at all stands for every table, as in FLUSH TABLES WITH READ LOCK. */
export async function lockTables(given: readonly TableLock[], context: Context): Promise<void> {
  const { view, state } = context;
  await state.transactions.end('commit');
  await state.unlockTables();
  const layout = await view.catalog.refresh();
  const wanted: WantedLock[] = [];
  for (const { schema, name, writes } of given.length > 0 ? given : await everyTable(context)) {
    if (state.temporary?.tables.has(name)) continue;
    // A view stands for its tables.
    const sql = `SELECT * FROM ${schema ? `${quoteName(schema)}.` : ''}${quoteName(name)}`;
    const { statement } = await view.logical.resolve(Bound.of(parse(sql) as Statement<Dml>));
    for (const ref of tablesIn(statement.root)) {
      if (!layout.isOwnSchema(ref.schema?.value)) refuse('locking a table of another database');
      const table = await layout.table(ref.name.value);
      if (!table.schema) throw mysqlError('ER_NO_SUCH_TABLE', `Table '${name}' doesn't exist`);
      wanted.push({ table, writes });
    }
  }
  const locks = new TableLocks(view.sources, view.lockWatch, wanted);
  await locks.take(patienceOf(context));
  state.tableLocks = locks;
  state.isLockedWhole = given.length === 0;
}

/** Keeps a statement to what its session has locked, or has it wait for the WRITE locks of others. */
export async function heedTableLocks(statement: Statement, asker: Asker): Promise<void> {
  const { view, state, observed } = asker;
  const real = usesOf(statement, view.catalog.layout).filter(({ name }) => !state.temporary?.tables.has(name));
  if (!state.tableLocks) {
    observed.keepMarks(undefined);
    const tables = await withTablesReached(statement, real, view.logical);
    return observed.keepMarks(await view.lockWatch.enter(tables, patienceOf(asker), state.transactions.entrant()));
  }
  for (const { name, writes } of real) {
    const mayWrite = state.tableLocks.tables.get(name);
    if (mayWrite === undefined && !state.isLockedWhole)
      throw mysqlError('ER_TABLE_NOT_LOCKED', `Table '${name}' was not locked with LOCK TABLES`);
    // It would wait for its own session's lock.
    if (writes && mayWrite === false)
      throw mysqlError(
        'ER_TABLE_NOT_LOCKED_FOR_WRITE',
        `Table '${name}' was locked with a READ lock and can't be updated`,
      );
  }
}

async function everyTable({ view }: Asker): Promise<TableLock[]> {
  const { layout } = view.catalog;
  const rows = await view.sources.first.control<{ name: string }[]>(
    "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'",
  );
  const listed = [...layout.tables.values()].filter(({ schema }) => schema);
  return [...listed, ...rows]
    .filter(({ name }) => !view.logical.names.isHidden(name))
    .map(({ name }) => ({ schema: undefined, name, writes: false }));
}

function patienceOf({ view, state }: Asker): Patience {
  return new Patience(
    view.sources,
    Number(state.variables.values.get('lock_wait_timeout')?.text ?? defaultWaitSeconds),
  );
}
