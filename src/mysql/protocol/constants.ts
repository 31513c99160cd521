/** The first byte of what a client sends. */
export const commands = {
  quit: 0x01,
  initDb: 0x02,
  query: 0x03,
  fieldList: 0x04,
  statistics: 0x09,
  processKill: 0x0c,
  ping: 0x0e,
  changeUser: 0x11,
  prepare: 0x16,
  execute: 0x17,
  sendLongData: 0x18,
  closeStatement: 0x19,
  resetStatement: 0x1a,
  setOption: 0x1b,
  fetch: 0x1c,
  resetConnection: 0x1f,
} as const;

/** The first byte of what a server answers. */
export const markers = { ok: 0x00, moreAuthData: 0x01, null: 0xfb, localFile: 0xfb, eof: 0xfe, error: 0xff } as const;

export const capabilities = {
  /** MariaDB leaves this out to say that its own capabilities follow. */
  mysql: 1 << 0,
  foundRows: 1 << 1,
  longFlag: 1 << 2,
  connectWithDb: 1 << 3,
  localFiles: 1 << 7,
  ignoreSpace: 1 << 8,
  protocol41: 1 << 9,
  ssl: 1 << 11,
  transactions: 1 << 13,
  secureConnection: 1 << 15,
  multiStatements: 1 << 16,
  multiResults: 1 << 17,
  preparedMultiResults: 1 << 18,
  pluginAuth: 1 << 19,
  connectAttributes: 1 << 20,
  longAuthData: 1 << 21,
  sessionTrack: 1 << 23,
} as const;

/** Among MariaDB's own capabilities. A column then says whether it is JSON, a UUID and so on. */
export const extendedMetadata = 1 << 3;

export const statuses = {
  inTransaction: 1 << 0,
  autocommit: 1 << 1,
  moreResults: 1 << 3,
  cursorExists: 1 << 6,
  lastRowSent: 1 << 7,
  noBackslashEscapes: 1 << 9,
  inReadOnlyTransaction: 1 << 13,
  sessionChanged: 1 << 14,
} as const;

export const unsignedFlag = 32;
export const enumOrSetFlags = 256 | 2048;

/** A payload of this length goes on in the next packet. */
export const fullPacketBytes = 0xffffff;
export const headerBytes = 4;
