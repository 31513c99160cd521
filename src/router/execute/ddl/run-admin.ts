import { refuse } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import type { Table } from '../../catalog/table.js';
import type { TableRef } from '../../sql/ast.js';
import { type Ddl, parseDdl } from '../../sql/parse-ddl.js';
import type { Admin, Statement } from '../../sql/parse.js';
import type { Call, Result } from '../call.js';
import { combine } from '../header.js';
import { describe, showTables } from './describe.js';
import { TableDdl } from './table-ddl.js';

/** Runs DDL, SHOW and the like. As in MySQL, DDL first commits the open transaction. */
export async function runAdmin(call: Call, root: Admin, commit: () => Promise<void>): Promise<Result> {
  const { catalog, sources } = call.runtime;
  const ddl = parseDdl(call.statement as Statement<Admin>);
  const layout = await catalog.refresh({ thorough: ddl?.action !== 'describe' && root.tokens[0]!.key !== 'SHOW' });
  const listed = (ref: TableRef | undefined): Table | undefined =>
    ref && layout.isOwnSchema(ref.schema?.value) ? layout.tables.get(ref.name.value) : undefined;
  const keys = root.tokens.slice(0, 3).map(({ key }) => key);
  const passOn = (): Promise<Result> => sources.first.query(call.text(root), call.options);

  if (keys[0] === 'SHOW' && keys.includes('TABLES')) return showTables(call.with({ layout }), root);
  if (ddl?.action === 'describe')
    return listed(ddl.tables[0]) ? describe(call, root, ddl.tables[0]!, listed(ddl.tables[0])!) : passOn();
  if (!ddl || ddl.obstacle) {
    const named = root.tokens.find(
      ({ kind, value }) => (kind === 'word' || kind === 'quoted') && layout.tables.has(value),
    );
    const construct = ddl?.obstacle ?? keys.slice(0, 2).join(' ');
    if (named)
      refuse(`${construct} with the listed table ${named.value}${keys[0] === 'EXPLAIN' ? '; use explain()' : ''}`);
    if (keys.includes('TEMPORARY') || (keys[1] === 'OR' && root.tokens[3]?.key === 'TEMPORARY'))
      refuse('temporary tables, since each statement may use another connection');
    if (keys[0] === 'SHOW' && ['WARNINGS', 'ERRORS', 'COUNT'].includes(keys[1]!))
      refuse(`${construct}, since each statement may use another connection`);
    if (['SHOW', 'EXPLAIN', 'DESC', 'DESCRIBE'].includes(keys[0]!)) return passOn();
    if (keys[0] === 'ANALYZE' || keys.includes('DATABASE') || keys.includes('SCHEMA')) refuse(construct);
  }

  await commit();
  try {
    const involved = ddl && [...ddl.tables, ...ddl.parents, ddl.like].some(listed);
    return await (involved ? runOnTables(call.with({ layout, transaction: undefined }), root, ddl) : passOn());
  } finally {
    await catalog.refresh({ thorough: true }).catch(() => {});
  }
}

async function runOnTables(call: Call, root: Admin, ddl: Ddl): Promise<Result> {
  const tables = await Promise.all(ddl.tables.map(({ name, schema }) => call.layout.table(name.value, schema?.value)));
  const foreign = ddl.tables.find(({ schema }) => !call.layout.isOwnSchema(schema?.value));
  if (foreign)
    refuse(`DDL on ${quoteName(foreign.schema!.value)}.${quoteName(foreign.name.value)} together with listed tables`);
  for (const table of tables) if (table.listed && ddl.action !== 'maintain') call.runtime.phases.checkDdl(table);
  const results: Result[] = [];
  for (const table of tables) results.push(await new TableDdl(call, root, ddl, table).run());
  return combine(results);
}
