import { messageOf } from '../../errors.js';
import { numberOf } from '../../mysql/errors.js';
import { type Condition, isAboutText } from '../../mysql/warnings.js';

const none: readonly Condition[] = [];

/** What a session's statements leave for later ones to ask about. No one shard knows any of it. */
export class Diagnostics {
  readonly lastInsertId = { value: '0' };
  rowCount = 0;
  foundRows = 0;
  conditions = none;
  /** May be more than are listed. */
  warningCount = 0;

  noteWarnings(conditions: readonly Condition[] | undefined, count: number): void {
    this.conditions = conditions ?? none;
    this.warningCount = count;
  }

  noteError(error: unknown): void {
    const { errno = numberOf('ER_UNKNOWN_ERROR')[0] } = error as { errno?: number };
    this.noteWarnings([{ level: 'Error', code: errno, message: messageOf(error) }], 1);
    this.rowCount = -1;
  }

  get errorCount(): number {
    return this.conditions.filter(({ level }) => level === 'Error').length;
  }
}

/** What the shards said, as one table would have said it. `sql` is the caller's, which lacks what the router added. */
export function asOneTable(conditions: readonly Condition[], sql: string, isDdl: boolean): Condition[] {
  const seen = new Set<string>();
  return conditions.filter((condition) => {
    const { message } = condition;
    if (!isDdl && !isAboutText(condition)) return true;
    const isOurs =
      (message.startsWith('Setting user variables') && !sql.includes(':=')) ||
      (message.includes('utf8mb3') && !/utf8(?!mb4)/i.test(sql));
    return !isOurs && seen.size < seen.add(message).size;
  });
}
