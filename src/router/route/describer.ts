import type { Column } from '../../mysql/protocol/column.js';
import { isMysqlError } from '../../mysql/errors.js';
import type { Command } from '../plan/command.js';

/** Has a source prepare a statement, and run nothing. */
export interface Describer {
  describe(command: Command): Promise<Record<'parameters' | 'columns', readonly Column[]>>;
}

/** Whether the server found fault with a statement that it was to prepare. Its run will then report that. */
export function isMistake(error: unknown): boolean {
  const { sqlState = '', fatal } = error as { sqlState?: string; fatal?: boolean };
  return /^(0A|2[125]|3D|42|HY)/.test(sqlState) && !fatal && !isMysqlError(error, 'ER_LOCK_WAIT_TIMEOUT');
}
