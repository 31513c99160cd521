import type { Dml } from '../sql/ast.js';
import type { Statement } from '../sql/parse.js';
import type { Analysis } from './analysis.js';
import type { Rewriter } from './rewriter.js';
import type { Surroundings } from './surroundings.js';

/** What is known of a statement whatever its values are. It is worked out once for each statement and layout. */
export interface Prepared<Root extends Dml = Dml> extends Surroundings {
  readonly statement: Statement<Root>;
  readonly analysis: Analysis;
  readonly rewriter: Rewriter;
}
