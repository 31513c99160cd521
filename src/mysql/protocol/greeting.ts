import { capabilities } from './constants.js';
import type { PacketWriter } from './packet-writer.js';
import { PayloadReader } from './payload-reader.js';

/** What a server says first. */
export interface Greeting {
  readonly version: string;
  readonly connectionId: number;
  /** 20 bytes. */
  readonly salt: Buffer;
  readonly capabilities: number;
  readonly mariadbCapabilities: number;
  readonly collation: number;
  readonly status: number;
  readonly plugin: string;
}

/** What a client answers. Before TLS, it sends the part up to `user` alone. */
export interface Login {
  readonly capabilities: number;
  readonly mariadbCapabilities: number;
  readonly collation: number;
  readonly user: string;
  readonly proof: Buffer;
  readonly database: string;
  readonly plugin: string;
}

const protocolVersion = 10;
const maxPacketBytes = 2 ** 30;

export function readGreeting(payload: Buffer): Greeting {
  const reader = new PayloadReader(payload);
  if (reader.integer(1) !== protocolVersion) throw new Error('it is not a MySQL server');
  const [version, connectionId, firstSalt] = [reader.terminatedText(), reader.integer(4), reader.bytes(8)];
  reader.skip(1);
  const [low, collation, status, high] = [reader.integer(2), reader.integer(1), reader.integer(2), reader.integer(2)];
  const saltBytes = reader.integer(1);
  reader.skip(6);
  const extra = reader.integer(4);
  const salt = Buffer.concat([firstSalt, reader.bytes(Math.max(13, saltBytes - 8))], 20);
  const mariadbCapabilities = low & capabilities.mysql ? 0 : extra;
  const plugin = reader.terminatedText();
  return {
    version,
    connectionId,
    salt,
    capabilities: low | (high << 16),
    mariadbCapabilities,
    collation,
    status,
    plugin,
  };
}

export function writeGreeting(writer: PacketWriter, greeting: Greeting): void {
  const { salt, capabilities: offered } = greeting;
  writer.begin().integer(protocolVersion, 1).terminatedText(greeting.version).integer(greeting.connectionId, 4);
  writer
    .terminatedText(salt.subarray(0, 8))
    .integer(offered & 0xffff, 2)
    .integer(greeting.collation, 1);
  writer
    .integer(greeting.status, 2)
    .integer(offered >>> 16, 2)
    .integer(salt.length + 1, 1);
  writer.zeros(6).integer(greeting.mariadbCapabilities, 4).terminatedText(salt.subarray(8));
  writer.terminatedText(greeting.plugin).end();
}

/** The `user` is empty in a request for TLS. */
export function readLogin(payload: Buffer): Login {
  const reader = new PayloadReader(payload);
  const wanted = reader.integer(4);
  const has = (capability: number): boolean => (wanted & capability) !== 0 && !reader.atEnd;
  reader.skip(4);
  const collation = reader.integer(1);
  reader.skip(19);
  const extra = reader.integer(4);
  const user = reader.terminatedText();
  const proofBytes = has(capabilities.longAuthData) ? reader.sizedInteger() : reader.atEnd ? 0 : reader.integer(1);
  return {
    capabilities: wanted,
    mariadbCapabilities: wanted & capabilities.mysql ? 0 : extra,
    collation,
    user,
    proof: reader.bytes(proofBytes),
    database: has(capabilities.connectWithDb) ? reader.terminatedText() : '',
    plugin: has(capabilities.pluginAuth) ? reader.terminatedText() : '',
  };
}

/** A later login on the same connection. It changes none of the `first` one's capabilities. */
export function readChangeOfUser(payload: Buffer, first: Login): Login {
  const reader = new PayloadReader(payload, 1);
  return {
    ...first,
    user: reader.terminatedText(),
    proof: reader.bytes(reader.integer(1)),
    database: reader.terminatedText(),
    collation: reader.atEnd ? first.collation : reader.integer(2),
    plugin: reader.terminatedText(),
  };
}

export function writeLogin(writer: PacketWriter, login: Login, { beforeTls = false } = {}): void {
  writer.begin().integer(login.capabilities, 4).integer(maxPacketBytes, 4).integer(login.collation, 1);
  writer.zeros(19).integer(login.mariadbCapabilities, 4);
  if (!beforeTls)
    writer
      .terminatedText(login.user)
      .sizedBytes(login.proof)
      .terminatedText(login.database)
      .terminatedText(login.plugin);
  writer.end();
}
