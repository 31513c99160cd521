import type { Layout } from '../catalog/layout.js';
import type { Node } from '../catalog/table.js';
import type { Dml } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import type { Transaction } from '../transaction/transaction.js';

/** One try at a statement, as far as a reshard concerns it. */
export interface Attempt {
  readonly bound: Bound<Dml>;
  /** The layout that the try began under. */
  readonly layout: Layout;
  readonly transaction: Transaction | undefined;
  /** The physical tables used so far. */
  readonly touched: Set<Node>;
}
