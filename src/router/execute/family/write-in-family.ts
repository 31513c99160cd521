import { isMysqlError } from '../../../mysql/errors.js';
import type { Answer } from '../../backend/link.js';
import type { FamilyWrite } from '../../plan/write/family-write.js';
import { refuse } from '../../refuse.js';
import type { Execution } from '../execution.js';
import { checksForeignKeys, mayHaveOrphans } from './find-homes.js';
import { allowOrphans } from './orphan-marks.js';
import { reunite, reuniteAll } from './reunite.js';

/** Runs a write to a child or a parent, so that each child row is with its parent afterwards. */
export async function writeInFamily(
  family: FamilyWrite,
  execution: Execution,
  write: () => Promise<Answer>,
): Promise<Answer> {
  const { shards, catalog } = execution;
  const { inserted, relinks, ignore } = family;
  const refuseRelinking = (): never =>
    refuse(`giving a row of ${inserted?.name} another parent in an upsert, other than the new row's`);
  if (inserted && relinks && (ignore || mayHaveOrphans(shards, inserted))) refuseRelinking();
  const waiting = family.arriving.filter((child) => mayHaveOrphans(shards, child));
  const rekeyed = family.rekeyed.filter((child) => mayHaveOrphans(shards, child));
  const orphaned = checksForeignKeys(shards) ? [] : family.unchecked.map(({ name }) => name);

  if (waiting.length + rekeyed.length + orphaned.length > 0) {
    await allowOrphans(catalog, orphaned);
    return shards.atomically(async () => {
      // Of a parent and its child that arrive together, each writes first and then looks, so one sees the other.
      const arrivals = (execution.arrivals = new Map(waiting.map((child) => [child, []])));
      const answer = await write();
      for (const [child, values] of arrivals) {
        const { orphaned: count } = await reunite(execution, child, values);
        // A parent may have come meanwhile, through a router that had not heard of the mark.
        if (count > 0 && (await allowOrphans(catalog, [child.name]))) await reunite(execution, child, values);
      }
      for (const child of rekeyed) await reuniteAll(execution, child);
      // A router may have begun to take the mark away meanwhile.
      await allowOrphans(catalog, orphaned);
      return answer;
    });
  }
  if (!inserted) return write();
  // The parent is seldom on the move, so it is locked first only when its foreign key has not found it.
  const carefully = (): Promise<Answer> => shards.atomically(write);
  const whenNoParent = (next: () => Promise<Answer>) => (error: unknown) =>
    isMysqlError(error, 'ER_NO_REFERENCED_ROW_2') ? next() : Promise.reject(error);
  if (relinks) return carefully().catch(whenNoParent(refuseRelinking));
  return family.isPlain && !shards.transaction?.isInStatement ? write().catch(whenNoParent(carefully)) : carefully();
}
