import { isDeepStrictEqual } from 'node:util';
import { isMysqlError } from '../../../mysql/errors.js';
import { sameName } from '../../../mysql/quote.js';
import { columnOf, holdsRows } from '../../../mysql/schema.js';
import { sleep } from '../../../waiting.js';
import { amendRecords } from '../../catalog/amend-records.js';
import { type Child, childrenOf, columnsNamed, includesAll, isChild, keyToParent } from '../../catalog/family.js';
import type { Table } from '../../catalog/table.js';
import { sharesShardBy } from '../../catalog/ties.js';
import { leaseMs } from '../../fencing/freshness.js';
import { refuse } from '../../refuse.js';
import type { DdlContext, DdlHook, ProposedChange } from '../ddl/hooks.js';
import { ownExecution } from './family-upkeep.js';
import { allowOrphans } from './orphan-marks.js';
import { reuniteAll } from './reunite.js';

export const familyFollowsDdl: DdlHook = {
  async prepare(change, context) {
    const { action, before, after } = change;
    if (action !== 'alter' || !before || !after) return;
    const unlinked = linksBrokenBy(change, before, after, context.catalog.layout.tables);
    if (unlinked.length > 0) {
      await amendRecords(context.catalog, unlinked, () => ({ link: undefined }));
      await sleep(leaseMs);
    }
    if (unlinked.includes(after.name)) return { link: undefined };
    if (isChild(after)) await prepareAlter(change, before, after, context);
  },

  async beforeRelease({ action, name }, context) {
    if (action !== 'truncate' && action !== 'drop') return;
    const left: string[] = [];
    for (const child of childrenOf(context.catalog.layout.tables, { name }))
      if (await hasRows(context, child)) left.push(child.name);
    await allowOrphans(context.catalog, left);
  },

  async finish({ name, renamedColumns }, outcome, { catalog }) {
    if (outcome === 'undone' || renamedColumns.length === 0) return;
    // Their links are read from their foreign keys again.
    await amendRecords(
      catalog,
      childrenOf(catalog.layout.tables, { name }).map((child) => child.name),
      () => ({}),
    );
  },
};

/**
 * The children whose rows an ALTER may part from their parents. Only a foreign key keeps the columns of a link what they
 * are, and the parent's unique. Such a child is then like one that has never had the key.
 */
function linksBrokenBy(
  { rewritesRows, renamedColumns }: ProposedChange,
  before: Table,
  after: Table,
  tables: ReadonlyMap<string, Table>,
): string[] {
  const losesParents = ({ link: { parentColumns } }: Child): boolean =>
    renamedColumns.some(([from]) => includesAll(parentColumns, [from])) ||
    ![before, after].every((parent) => sharesShardBy(parent, parentColumns));
  return [...childrenOf(tables, before), ...(isChild(after) ? [after] : [])]
    .filter((child) => !keyToParent(child.schema, tables.get(child.parent)))
    .filter((child) => rewritesRows || (child !== after && losesParents(child)))
    .map(({ name }) => name);
}

/** Each shard checks a new foreign key by itself, so the rows must be with their parents by then. */
async function prepareAlter(
  { renamedColumns }: ProposedChange,
  before: Table,
  after: Child,
  context: DdlContext,
): Promise<void> {
  const { catalog } = context;
  const { name } = after;
  const [had, has] = [before, after].map(
    ({ schema }) => schema && keyToParent(schema, catalog.layout.tables.get(after.parent)),
  );
  const oldName = (column: string): string => renamedColumns.find(([, to]) => sameName(to, column))?.[0] ?? column;
  const link = { ...after.link, columns: after.link.columns.map(oldName) };
  const isNew = !isDeepStrictEqual(link, before.link);
  // Without its foreign key a table may get orphans at any time, and keeps the mark.
  if (!has) await allowOrphans(catalog, [name]);
  if (!isNew) return;
  const added = columnsNamed(after, after.link.columns).filter(
    (column) => !columnOf(before.schema, oldName(column.name)),
  );
  // With NULL in a new column, no row that is there names a parent.
  if (added.some((column) => column.nullable && column.default === null)) return;
  if (had || added.length > 0) {
    const [step, first] = had
      ? ['replacing its foreign key', 'drop the old one']
      : ['adding a column with its foreign key', 'add the column'];
    if (await hasRows(context, before)) refuse(`giving the rows of ${name} parents by ${step}; ${first} first`);
    return;
  }
  await amendRecords(catalog, [name], () => ({ link, orphans: 'unconfirmed' }));
  await allowOrphans(catalog, [name]);
  const linked = catalog.layout.tables.get(name);
  if (linked && isChild(linked)) await reuniteAll(ownExecution(context), linked);
}

/** A table that the same statement drops has none. */
async function hasRows({ sources }: DdlContext, { nodes }: Table): Promise<boolean> {
  for (const { source, table } of nodes) {
    const holds = await holdsRows(sources.get(source), table).catch((error) =>
      isMysqlError(error, 'ER_NO_SUCH_TABLE') ? false : Promise.reject(error),
    );
    if (holds) return true;
  }
  return false;
}
