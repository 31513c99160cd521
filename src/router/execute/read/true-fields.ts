import mysql from 'mysql2';
import { sentAlike } from '../../../mysql/fields.js';
import type { Column } from '../../../mysql/protocol/column.js';
import { enumOrSetFlags } from '../../../mysql/protocol/constants.js';
import type { TrialFields } from '../../plan/select/read-plan.js';

/** The columns of a step's result, as one table defines them. */
export function trueFields(trial: TrialFields | undefined, sent: readonly Column[]): readonly Column[] {
  if (trial?.list.length !== sent.length) return sent;
  return sent.map((column, at) => {
    const wanted = trial.list[at];
    if (!wanted) return column;
    const { name, columnType, flags, table, orgTable, orgName, schema } = wanted.facts;
    const sentAs =
      flags & enumOrSetFlags && column.facts.columnType !== columnType ? mysql.Types.VAR_STRING : columnType;
    const describes = (trial.complete || orgTable !== '') && sentAlike(sentAs, column.facts.columnType);
    // The server may choose a type by its plan, and the rows are in the one that it sent.
    return describes && name === column.facts.name ? wanted : column.with({ table, orgTable, orgName, schema });
  });
}
