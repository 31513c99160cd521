import type { DdlHook } from '../ddl/hooks.js';
import { readMarks, restartingSql } from './id-marks.js';

/** A new table starts its numbering when it is recorded. These are the other statements that move it. */
export const idsFollowDdl: DdlHook = {
  /** The floor that a reshard has left stands for the unsplit table's AUTO_INCREMENT. */
  async prepare({ action, autoIncrement, before }) {
    const isReset = action === 'truncate' || autoIncrement !== undefined;
    return isReset && before?.id?.automatic && before.idFloor ? { idFloor: undefined } : undefined;
  },

  /** A table takes its marks along, in place of those that its new name had. */
  async withRecords({ action, name, newName }, { sources }) {
    if (action !== 'rename') return [];
    return [restartingSql(newName, { from: (await readMarks(sources.home, [name])).get(name) })];
  },

  async finish({ action, newName, autoIncrement }, outcome, { catalog, ids }) {
    const startsAgain = action === 'truncate' || action === 'rename';
    if (outcome !== 'applied' || (!startsAgain && autoIncrement === undefined)) return;
    const table = (await catalog.refresh()).tables.get(newName);
    if (table) await ids.follow(table, autoIncrement === undefined ? undefined : BigInt(autoIncrement));
  },
};
