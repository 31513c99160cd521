import { messageOf } from '../../errors.js';
import { withDeadline } from '../../waiting.js';

/** The page matters most during an outage, so it waits only briefly for any database. */
const READ_TIMEOUT_MS = 3000;

/** What was read, or why it could not be. */
export type Reading<T> = { value: T; failure?: undefined } | { value?: undefined; failure: string };

export function attempt<T>(read: () => Promise<T>): Promise<Reading<T>> {
  return withDeadline(READ_TIMEOUT_MS, read).then(
    (value) => ({ value }),
    (error: unknown) => ({ failure: messageOf(error) }),
  );
}
