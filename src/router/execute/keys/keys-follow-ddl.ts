import { messageOf } from '../../../errors.js';
import { isMysqlError } from '../../../mysql/errors.js';
import { sameName } from '../../../mysql/quote.js';
import { holdsRows } from '../../../mysql/schema.js';
import { hiddenNodes } from '../../catalog/global-key.js';
import { keyOnIdAlone } from '../../catalog/id-column.js';
import { holdsSame, type KeyDefinition, type KeyRecord, wantedKeys } from '../../catalog/key-definition.js';
import { trialKey } from '../../catalog/trial-key.js';
import { type DefinedTable, isDefined } from '../../catalog/table.js';
import { refuse } from '../../refuse.js';
import type { DdlContext, DdlHook, ProposedChange } from '../ddl/hooks.js';
import { addKeys, alignKeys, fillKey, setState } from './align-keys.js';
import { fitsHiddenTable } from './hidden-tables.js';
import { createKey, dropHidden, dropUnrecorded } from './key-records.js';

export const keysFollowDdl: DdlHook = {
  async prepare(change, context) {
    const { action, before, after } = change;
    if (after?.kind !== 'split' || !isDefined(after)) return;
    if (action === 'alter' && after.key && before?.key && isDefined(before))
      await prepareAlter(change, before, after, context);
    if (action !== 'create') return;
    const keyTables: KeyRecord[] = [];
    for (const key of after.key ? wantedKeys(after).filter(fitsHiddenTable) : [])
      keyTables.push(await createKey(context, after, key, 'ready'));
    // A job fills its temporary tables itself.
    const unwritten = after.name.startsWith('segmint_') ? undefined : true;
    return { keyTables: keyTables.length > 0 ? keyTables : undefined, unwritten };
  },

  async beforeRelease({ action, name }, context) {
    if (action !== 'truncate' && action !== 'drop') return;
    const nodes = (await context.catalog.records.readAll()).get(name)?.keyTables?.flatMap(hiddenNodes) ?? [];
    if (action === 'drop') return dropHidden(context, nodes);
    for (const { source, table } of nodes) await context.sources.get(source).control(`TRUNCATE TABLE ${table}`);
  },

  async finish({ action, name, newName }, outcome, context) {
    if (action === 'create' && outcome === 'undone') await dropUnrecorded(context, name);
    if (action !== 'alter' && action !== 'rename') return;
    await alignKeys(context, outcome === 'applied' ? newName : name, 'accepted').catch((error) => {
      // The statement stands. Until the key is built, each write asks the other shards.
      if (!isMysqlError(error, 'ER_DUP_ENTRY')) throw error;
      context.warn(`A key of ${newName} can't be built: ${messageOf(error)}`);
    });
  },
};

/**
 * Finds a duplicate before any shard has changed, by building each new unique key over the columns as they are. From
 * then on no write can add one. It is compared once more afterwards, since until then one shard may hold a value twice.
 */
async function prepareAlter(
  { renamedColumns, rewritesRows }: ProposedChange,
  before: DefinedTable,
  after: DefinedTable,
  context: DdlContext,
): Promise<void> {
  const recorded = before.keyTables ?? [];
  const ready = recorded.filter(({ state }) => state === 'ready');
  if (rewritesRows && ready.length > 0)
    await setState(
      context,
      before.name,
      ready.map(({ id }) => id),
      'kept',
    );
  const trials: KeyDefinition[] = [];
  // A key on the ID needs no hidden table, but the rows may be from a time when nothing kept their IDs apart.
  const oldId = renamedColumns.find(([, name]) => sameName(name, after.id?.column))?.[0] ?? after.id?.column;
  const hasUniqueIds = !rewritesRows && keyOnIdAlone(before) !== undefined && sameName(before.id?.column ?? '', oldId);
  for (const key of wantedKeys(hasUniqueIds ? after : { ...after, id: undefined }).filter(({ unique }) => unique)) {
    const trial = trialKey(key, before, after, renamedColumns);
    if (trial === 'unforeseeable') await refuseWithRows(context, before, key);
    else if (trial && fitsHiddenTable(trial) && !recorded.some((each) => holdsSame(each, trial))) trials.push(trial);
  }
  if (trials.length === 0) return;
  for (const id of await addKeys(context, before, trials)) await fillKey(context, before.name, id);
}

async function refuseWithRows({ sources }: DdlContext, table: DefinedTable, key: KeyDefinition): Promise<void> {
  for (const node of table.nodes) {
    if (await holdsRows(sources.get(node.source), node.table))
      refuse(
        `converting the values of the unique key ${key.name} of ${table.name}; drop the key, change the column, and add the key again`,
      );
  }
}
