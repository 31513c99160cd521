const errnos = {
  ER_DB_CREATE_EXISTS: [1007, 'HY000'],
  ER_CON_COUNT_ERROR: [1040, '08004'],
  ER_HANDSHAKE_ERROR: [1043, '08S01'],
  ER_DBACCESS_DENIED_ERROR: [1044, '42000'],
  ER_ACCESS_DENIED_ERROR: [1045, '28000'],
  ER_UNKNOWN_COM_ERROR: [1047, '08S01'],
  ER_BAD_NULL_ERROR: [1048, '23000'],
  ER_BAD_DB_ERROR: [1049, '42000'],
  ER_TABLE_EXISTS_ERROR: [1050, '42S01'],
  ER_BAD_TABLE_ERROR: [1051, '42S02'],
  ER_SERVER_SHUTDOWN: [1053, '08S01'],
  ER_BAD_FIELD_ERROR: [1054, '42S22'],
  ER_WRONG_FIELD_WITH_GROUP: [1055, '42000'],
  ER_DUP_ENTRY: [1062, '23000'],
  ER_PARSE_ERROR: [1064, '42000'],
  ER_EMPTY_QUERY: [1065, '42000'],
  ER_NONUNIQ_TABLE: [1066, '42000'],
  ER_UPDATE_TABLE_USED: [1093, 'HY000'],
  ER_NO_SUCH_THREAD: [1094, 'HY000'],
  ER_KILL_DENIED_ERROR: [1095, 'HY000'],
  ER_TABLE_NOT_LOCKED_FOR_WRITE: [1099, 'HY000'],
  ER_TABLE_NOT_LOCKED: [1100, 'HY000'],
  ER_WRONG_TABLE_NAME: [1103, '42000'],
  ER_TOO_BIG_SELECT: [1104, '42000'],
  ER_UNKNOWN_ERROR: [1105, 'HY000'],
  ER_UNKNOWN_CHARACTER_SET: [1115, '42000'],
  ER_WRONG_VALUE_COUNT_ON_ROW: [1136, '21S01'],
  ER_MIX_OF_GROUP_FUNC_AND_FIELDS: [1140, '42000'],
  ER_TABLEACCESS_DENIED_ERROR: [1142, '42000'],
  ER_NO_SUCH_TABLE: [1146, '42S02'],
  ER_NOT_ALLOWED_COMMAND: [1148, '42000'],
  ER_NET_PACKET_TOO_LARGE: [1153, '08S01'],
  ER_NET_READ_INTERRUPTED: [1159, '08S01'],
  ER_TOO_MANY_ROWS: [1172, '42000'],
  ER_UPDATE_WITHOUT_KEY_IN_SAFE_MODE: [1175, 'HY000'],
  ER_KEY_DOES_NOT_EXITS: [1176, '42000'],
  ER_TOO_MANY_USER_CONNECTIONS: [1203, '42000'],
  ER_LOCK_WAIT_TIMEOUT: [1205, 'HY000'],
  ER_WRONG_ARGUMENTS: [1210, 'HY000'],
  ER_LOCK_DEADLOCK: [1213, '40001'],
  ER_WRONG_USAGE: [1221, 'HY000'],
  ER_WRONG_NUMBER_OF_COLUMNS_IN_SELECT: [1222, '21000'],
  ER_USER_LIMIT_REACHED: [1226, '42000'],
  ER_SPECIFIC_ACCESS_DENIED_ERROR: [1227, '42000'],
  ER_NOT_SUPPORTED_YET: [1235, '42000'],
  ER_UNKNOWN_STMT_HANDLER: [1243, 'HY000'],
  ER_NOT_SUPPORTED_AUTH_MODE: [1251, '08004'],
  ER_CUT_VALUE_GROUP_CONCAT: [1260, 'HY000'],
  ER_WARN_DATA_OUT_OF_RANGE: [1264, '22003'],
  ER_OPTION_PREVENTS_STATEMENT: [1290, 'HY000'],
  ER_VIEW_CHECK_FAILED: [1369, 'HY000'],
  WARN_DATA_TRUNCATED: [1265, '01000'],
  ER_NON_UPDATABLE_TABLE: [1288, 'HY000'],
  ER_TRUNCATED_WRONG_VALUE: [1292, '22007'],
  ER_INVALID_CHARACTER_STRING: [1300, 'HY000'],
  ER_UNSUPPORTED_PS: [1295, 'HY000'],
  ER_WARN_ALLOWED_PACKET_OVERFLOWED: [1301, 'HY000'],
  ER_SP_DOES_NOT_EXIST: [1305, '42000'],
  ER_QUERY_INTERRUPTED: [1317, '70100'],
  ER_WRONG_OBJECT: [1347, 'HY000'],
  ER_SP_WRONG_NO_OF_ARGS: [1318, '42000'],
  ER_SP_NORETURNEND: [1321, '2F005'],
  ER_SP_CURSOR_ALREADY_OPEN: [1325, '24000'],
  ER_SP_CURSOR_NOT_OPEN: [1326, '24000'],
  ER_SP_WRONG_NO_OF_FETCH_ARGS: [1328, 'HY000'],
  ER_SP_FETCH_NO_DATA: [1329, '02000'],
  ER_VIEW_WRONG_LIST: [1353, 'HY000'],
  ER_VIEW_INVALID: [1356, 'HY000'],
  ER_TRG_ALREADY_EXISTS: [1359, 'HY000'],
  ER_TRG_DOES_NOT_EXIST: [1360, 'HY000'],
  ER_DIVISION_BY_ZERO: [1365, '22012'],
  ER_TRUNCATED_WRONG_VALUE_FOR_FIELD: [1366, 'HY000'],
  ER_PS_MANY_PARAM: [1390, 'HY000'],
  ER_XAER_NOTA: [1397, 'XAE04'],
  ER_XAER_RMERR: [1401, 'XAE03'],
  ER_XA_RBROLLBACK: [1402, 'XA100'],
  ER_DATA_TOO_LONG: [1406, '22001'],
  ER_WRONG_VALUE_FOR_TYPE: [1411, 'HY000'],
  ER_TABLE_DEF_CHANGED: [1412, 'HY000'],
  ER_SP_NOT_VAR_ARG: [1414, '42000'],
  ER_BINLOG_CREATE_ROUTINE_NEED_SUPER: [1419, 'HY000'],
  ER_STMT_HAS_NO_OPEN_CURSOR: [1421, 'HY000'],
  ER_CONNECT_TO_FOREIGN_DATA_SOURCE: [1429, 'HY000'],
  ER_DATETIME_FUNCTION_OVERFLOW: [1441, '22008'],
  ER_ROW_IS_REFERENCED_2: [1451, '23000'],
  ER_NO_REFERENCED_ROW_2: [1452, '23000'],
  ER_MAX_PREPARED_STMT_COUNT_REACHED: [1461, '42000'],
  ER_VIEW_RECURSIVE: [1462, 'HY000'],
  ER_NON_GROUPING_FIELD_USED: [1463, '42000'],
  ER_AUTOINC_READ_FAILED: [1467, 'HY000'],
  ER_NON_INSERTABLE_TABLE: [1471, 'HY000'],
  ER_CANT_CHANGE_TX_CHARACTERISTICS: [1568, '25001'],
  ER_TOO_MANY_CONCURRENT_TRXS: [1637, 'HY000'],
  ER_SIGNAL_EXCEPTION: [1644, 'HY000'],
  ER_RESIGNAL_WITHOUT_ACTIVE_HANDLER: [1645, '0K000'],
  ER_TRUNCATE_ILLEGAL_FK: [1701, '42000'],
  ER_MALFORMED_PACKET: [1835, 'HY000'],
  ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION: [1792, '25006'],
  ER_CONNECTION_KILLED: [1927, '70100'],
  ER_STATEMENT_TIMEOUT: [1969, '70100'],
  ER_INVALID_ARGUMENT_FOR_LOGARITHM: [3020, '2201E'],
  ER_QUERY_TIMEOUT: [3024, 'HY000'],
  ER_AGGREGATE_ORDER_NON_AGG_QUERY: [3029, 'HY000'],
  ER_FIELD_IN_ORDER_NOT_SELECT: [3065, 'HY000'],
  ER_AGGREGATE_IN_ORDER_NOT_SELECT: [3066, 'HY000'],
  ER_WRONG_FIELD_WITH_GROUP_V2: [3087, 'HY000'],
  ER_MIX_OF_GROUP_FUNC_AND_FIELDS_V2: [3088, 'HY000'],
  ER_NUMERIC_JSON_VALUE_OUT_OF_RANGE: [3155, '22003'],
  ER_INVALID_JSON_VALUE_FOR_CAST: [3156, '22018'],
  ER_SECURE_TRANSPORT_REQUIRED: [3159, 'HY000'],
  ER_LOCK_NOWAIT: [3572, 'HY000'],
  ER_FK_CANNOT_DROP_PARENT: [3730, 'HY000'],
  ER_TABLE_WITHOUT_PK: [3750, 'HY000'],
  ER_WITH_COL_WRONG_LIST: [4002, 'HY000'],
  ER_CLIENT_INTERACTION_TIMEOUT: [4031, 'HY000'],
} as const;

export type MysqlCode = keyof typeof errnos;

/** The error that MySQL would give, for a mistake that the router meets first. */
export function mysqlError(code: MysqlCode, message: string): Error {
  const [errno, sqlState] = errnos[code];
  return Object.assign(new Error(message), { code, errno, sqlState, sqlMessage: message });
}

const codes = new Map<number, MysqlCode>(Object.entries(errnos).map(([code, [errno]]) => [errno, code as MysqlCode]));

/** An error that a server sent. It has a `code` if it is one of those above; a caller's own driver names them all. */
export function serverError(errno: number, sqlState: string, message: string): Error {
  return Object.assign(new Error(message), { code: codes.get(errno), errno, sqlState, sqlMessage: message });
}

/** SHOW WARNINGS does not tell a warning's state, so only those above are known. */
export function stateOf(errno: number): string | undefined {
  const code = codes.get(errno);
  return code && errnos[code][1];
}

export function numberOf(code: MysqlCode): readonly [errno: number, sqlState: string] {
  return errnos[code];
}

/** The server's limit on connections, its limit for each account, or an account's own. */
export function isServerFull(error: unknown): boolean {
  return isMysqlError(error, 'ER_CON_COUNT_ERROR', 'ER_TOO_MANY_USER_CONNECTIONS', 'ER_USER_LIMIT_REACHED');
}

export function isMysqlError(error: unknown, ...codes: MysqlCode[]): boolean {
  return codes.some((code) => errnos[code][0] === (error as { errno?: number } | undefined)?.errno);
}

/** Whether it is one that ONLY_FULL_GROUP_BY raises, or is about a name that HAVING can't see. */
export function isGroupingError(error: unknown): boolean {
  if (isMysqlError(error, 'ER_BAD_FIELD_ERROR')) return /'having( clause)?'$/i.test((error as Error).message);
  return isMysqlError(
    error,
    'ER_WRONG_FIELD_WITH_GROUP',
    'ER_MIX_OF_GROUP_FUNC_AND_FIELDS',
    'ER_NON_GROUPING_FIELD_USED',
    'ER_AGGREGATE_ORDER_NON_AGG_QUERY',
    'ER_FIELD_IN_ORDER_NOT_SELECT',
    'ER_AGGREGATE_IN_ORDER_NOT_SELECT',
    'ER_WRONG_FIELD_WITH_GROUP_V2',
    'ER_MIX_OF_GROUP_FUNC_AND_FIELDS_V2',
  );
}
