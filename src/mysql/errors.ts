const errnos = {
  ER_TABLE_EXISTS_ERROR: [1050, '42S01'],
  ER_BAD_TABLE_ERROR: [1051, '42S02'],
  ER_SERVER_SHUTDOWN: [1053, '08S01'],
  ER_BAD_FIELD_ERROR: [1054, '42S22'],
  ER_DUP_ENTRY: [1062, '23000'],
  ER_PARSE_ERROR: [1064, '42000'],
  ER_EMPTY_QUERY: [1065, '42000'],
  ER_NONUNIQ_TABLE: [1066, '42000'],
  ER_UPDATE_TABLE_USED: [1093, 'HY000'],
  ER_NO_SUCH_THREAD: [1094, 'HY000'],
  ER_WRONG_VALUE_COUNT_ON_ROW: [1136, '21S01'],
  ER_NO_SUCH_TABLE: [1146, '42S02'],
  ER_NET_READ_INTERRUPTED: [1159, '08S01'],
  ER_UPDATE_WITHOUT_KEY_IN_SAFE_MODE: [1175, 'HY000'],
  ER_LOCK_WAIT_TIMEOUT: [1205, 'HY000'],
  ER_LOCK_DEADLOCK: [1213, '40001'],
  ER_WRONG_USAGE: [1221, 'HY000'],
  ER_CUT_VALUE_GROUP_CONCAT: [1260, 'HY000'],
  ER_WARN_DATA_OUT_OF_RANGE: [1264, '22003'],
  WARN_DATA_TRUNCATED: [1265, '01000'],
  ER_TRUNCATED_WRONG_VALUE: [1292, '22007'],
  ER_WARN_ALLOWED_PACKET_OVERFLOWED: [1301, 'HY000'],
  ER_SP_DOES_NOT_EXIST: [1305, '42000'],
  ER_QUERY_INTERRUPTED: [1317, '70100'],
  ER_DIVISION_BY_ZERO: [1365, '22012'],
  ER_TRUNCATED_WRONG_VALUE_FOR_FIELD: [1366, 'HY000'],
  ER_XAER_NOTA: [1397, 'XAE04'],
  ER_XA_RBROLLBACK: [1402, 'XA100'],
  ER_DATA_TOO_LONG: [1406, '22001'],
  ER_WRONG_VALUE_FOR_TYPE: [1411, 'HY000'],
  ER_TABLE_DEF_CHANGED: [1412, 'HY000'],
  ER_DATETIME_FUNCTION_OVERFLOW: [1441, '22008'],
  ER_ROW_IS_REFERENCED_2: [1451, '23000'],
  ER_NO_REFERENCED_ROW_2: [1452, '23000'],
  ER_CONNECTION_KILLED: [1927, '70100'],
  ER_INVALID_ARGUMENT_FOR_LOGARITHM: [3020, '2201E'],
  ER_NUMERIC_JSON_VALUE_OUT_OF_RANGE: [3155, '22003'],
  ER_INVALID_JSON_VALUE_FOR_CAST: [3156, '22018'],
  ER_LOCK_NOWAIT: [3572, 'HY000'],
  ER_TABLE_WITHOUT_PK: [3750, 'HY000'],
  ER_CLIENT_INTERACTION_TIMEOUT: [4031, 'HY000'],
} as const;

type MysqlCode = keyof typeof errnos;

/** The error that MySQL would give, for a mistake that the router meets first. */
export function mysqlError(code: MysqlCode, message: string): Error {
  const [errno, sqlState] = errnos[code];
  return Object.assign(new Error(message), { code, errno, sqlState, sqlMessage: message });
}

export function isMysqlError(error: unknown, ...codes: MysqlCode[]): boolean {
  return codes.some((code) => errnos[code][0] === (error as { errno?: number } | undefined)?.errno);
}
