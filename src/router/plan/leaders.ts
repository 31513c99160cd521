import { tiesOf } from '../catalog/ties.js';
import { type Analysis, isSameColumn, type Ref } from './analysis.js';
import { equalColumns } from './pruning.js';

/** The other tables whose rows a row of `ref` must match to matter, in a way that puts them on one shard. */
export function leadersOf(analysis: Analysis, ref: Ref): Ref[] {
  const found = new Set([ref]);
  for (const current of found) {
    const { key } = current.table;
    const byKey = key ? equalColumns(analysis, { ref: current, column: key.column }).map((other) => other.ref) : [];
    const kin = [...analysis.refs, ...analysis.views].filter(({ table }) => table.link ?? current.table.link);
    for (const other of new Set([...byKey, ...kin])) {
      if (found.has(other)) continue;
      const isTied = tiesOf(current.table, other.table).some((tie) =>
        tie.every(([own, column]) =>
          equalColumns(analysis, { ref: current, column: own }).some((each) =>
            isSameColumn(each, { ref: other, column }),
          ),
        ),
      );
      if (isTied) found.add(other);
    }
  }
  return [...found].slice(1);
}
