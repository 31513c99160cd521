import { words } from './cursor.js';
import { findAll } from './walk.js';

/** These read or leave state on a connection, and each statement may use another. */
export const connectionFunctions = words(`FOUND_ROWS ROW_COUNT GET_LOCK RELEASE_LOCK RELEASE_ALL_LOCKS LASTVAL`);

/** One value for a whole statement, taken from the session's `timestamp`. */
export const clockFunctions = words(`NOW CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP CURDATE CURRENT_DATE CURTIME
  CURRENT_TIME UTC_DATE UTC_TIME UTC_TIMESTAMP UNIX_TIMESTAMP`);

/** These may differ on each call, or on each server. */
export const volatileFunctions = words(`RAND UUID UUID_SHORT SYS_GUID RANDOM_BYTES SYSDATE SLEEP CONNECTION_ID DATABASE
  SCHEMA USER CURRENT_USER SESSION_USER SYSTEM_USER CURRENT_ROLE VERSION NEXTVAL SETVAL LOAD_FILE ENCRYPT ROWNUM`);

export function callsAny(root: object | undefined, names: ReadonlySet<string>): boolean {
  return findAll(root, 'call').some(({ name }) => names.has(name));
}

/** Whether it calls LAST_INSERT_ID with a value, which later calls on its connection then give. */
export function setsLastInsertId(root: object | undefined): boolean {
  return findAll(root, 'call').some(({ name, args }) => name === 'LAST_INSERT_ID' && args.length > 0);
}
