import { storesLocalTimes } from '../../../../mysql/select-habits.js';
import type { AstNode, Query } from '../../../sql/ast.js';
import { contains } from '../../../sql/portable.js';
import { unwrap } from '../../../sql/walk.js';
import type { Prepared } from '../../prepared.js';

// When clocks go back, one local time stands for two instants. A union or a stored derived table gives a TIMESTAMP in that
// hour the earlier one. It prints as before, but sorts and converts otherwise.

/** Whether a TIMESTAMP must not be copied that way: if the statement's rows are only read, and if they are stored. */
export interface InstantsToKeep {
  readonly whenRead: boolean;
  readonly whenStored: boolean;
}

export function instantsToKeep(prepared: Prepared<Query>): InstantsToKeep {
  const whenStored = losesInstants(prepared);
  return { whenRead: whenStored && showsInstants(prepared), whenStored };
}

/** Whether copying a TIMESTAMP could change its instant. */
function losesInstants({ flavor, clocksGoBack, statement }: Prepared<Query>): boolean {
  return storesLocalTimes(flavor) && (clocksGoBack === true || /SET_VAR\s*\(\s*time_zone/i.test(statement.sql));
}

/** Whether a statement may tell apart two TIMESTAMPs that print alike. */
function showsInstants({ statement, analysis }: Prepared<Query>): boolean {
  const sortsByOne = (node: AstNode): boolean =>
    'orderBy' in node &&
    node.orderBy.some(({ expr }) => {
      const term = unwrap(expr);
      // An alias or a position may stand for any column.
      const isBare = term.kind === 'column' || term.kind === 'literal';
      return isBare && (analysis.resolve(term)?.column.dataType ?? 'timestamp') === 'timestamp';
    });
  const converts = (node: AstNode): boolean =>
    node.kind === 'call' &&
    node.args.length > 0 &&
    (node.name === 'UNIX_TIMESTAMP' ||
      (node.name === 'CAST' && /\bZONE\b/i.test(statement.sql.slice(node.start, node.end))));
  return contains(statement.root, (node) => sortsByOne(node) || converts(node));
}
