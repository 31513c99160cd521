import { SegmintError } from '../../errors.js';
import { quoteValue } from '../../mysql/quote.js';
import { asText } from '../backend/link.js';
import { SessionSettings } from '../backend/session-settings.js';
import { setUpSession } from '../backend/set-up-session.js';
import type { Sources } from '../backend/sources.js';

const reliedOn = /^(autocommit|auto_increment_increment|sql_select_limit)$/;

/** Has the first source run a SET of these system variables, and keeps their values for the session. */
export async function setVariables({ first, borrower }: Sources, sql: string, names: readonly string[]): Promise<void> {
  const barred = names.find((name) => reliedOn.test(name));
  if (barred) throw new SegmintError('SEGMINT_BAD_CONFIG', `The router relies on ${barred}`);
  const link = await first.acquire('locks');
  try {
    await link.query(sql);
    const [[values = []]] = await link.query<string[][]>(`SELECT ${names.map((name) => `@@${name}`).join()}`, asText);
    await setUpSession(link, undefined, 8000);
    const { capabilities, variables } = borrower.settings;
    const literals = values.map((value) => (/^\d+$/.test(value) ? value : quoteValue(value)));
    const changed = names.map((name, at) => [name, literals[at] ?? 'DEFAULT'] as const);
    borrower.settings = new SessionSettings(capabilities, new Map([...variables, ...changed]));
  } finally {
    link.destroy();
  }
}
