import { hash } from 'node:crypto';
import type { SecureContext } from 'node:tls';
import { mysqlError } from '../../mysql/errors.js';
import { capabilities, markers } from '../../mysql/protocol/constants.js';
import { type Greeting, type Login, readLogin, writeGreeting } from '../../mysql/protocol/greeting.js';
import type { Grant } from '../../store/tokens.js';
import type { Access } from '../access.js';
import { isLoopback } from '../../is-loopback.js';
import type { ClientSocket } from './client-socket.js';

/** Who is logging in, and how to reach them. */
export interface Caller {
  readonly socket: ClientSocket;
  readonly greeting: Greeting;
  readonly address: string;
}

const FAST_LOGIN_DONE = 3;
const PROOF_BYTES = 32;
const SERVER_DATABASES = /^(mysql|sys|performance_schema)$/;

/** Gives the client's first login, or undefined if it leaves without one, as a health check does. */
export async function greet({ socket, greeting }: Caller, tls: SecureContext | undefined): Promise<Login | undefined> {
  const { channel } = socket;
  const read = async (): Promise<Login | undefined> => {
    const payload = await channel.read();
    return payload && readLogin(payload);
  };
  writeGreeting(channel.writer, { ...greeting, capabilities: greeting.capabilities | (tls ? capabilities.ssl : 0) });
  void channel.flush();
  const login = await read();
  if (!login) return undefined;
  const wantsTls = (login.capabilities & capabilities.ssl) !== 0;
  if (!(login.capabilities & capabilities.protocol41)) throw mysqlError('ER_HANDSHAKE_ERROR', 'Bad handshake');
  if (!tls) return login;
  if (!wantsTls) throw mysqlError('ER_SECURE_TRANSPORT_REQUIRED', 'This node takes only connections that use TLS');
  socket.startTls(tls);
  return read();
}

export function checkDatabase(own: string, { database, user }: Login, address: string): void {
  if (!database || database === own || database.toLowerCase() === 'information_schema') return;
  if (!SERVER_DATABASES.test(database)) throw mysqlError('ER_BAD_DB_ERROR', `Unknown database '${database}'`);
  throw mysqlError(
    'ER_DBACCESS_DENIED_ERROR',
    `Access denied for user '${user}'@'${address}' to database '${database}'`,
  );
}

/**
 * Checks the password by the fast path of `caching_sha2_password`, and writes all but the last word of the exchange.
 * Gives no grant on an open node, where programs on this machine may do everything.
 */
export async function authenticate(caller: Caller, login: Login, access: Access): Promise<Grant | undefined> {
  const { socket, greeting, address } = caller;
  const isLocal = access.isOpen && isLoopback(address);
  const switches = login.plugin !== greeting.plugin;
  // A client that has held back its proof waits to be asked for it.
  const awaitsSwitch = login.proof.length === 0 && (login.capabilities & capabilities.pluginAuth) !== 0;
  if (isLocal && switches && !awaitsSwitch) return undefined;
  const proof = switches ? await switchPlugin(caller, login) : login.proof;
  const hasPassword = proof.length > 1;
  // After a switch, some clients take the zero that ends the salt for a part of it.
  const salts = switches ? [greeting.salt, Buffer.concat([greeting.salt], greeting.salt.length + 1)] : [greeting.salt];
  const isProven = (doubleHash: Buffer): boolean => salts.some((salt) => proves(proof, salt, doubleHash));
  const grant = !isLocal && proof.length === PROOF_BYTES ? await access.findProven(isProven) : undefined;
  if (!grant && !isLocal) {
    const message = `Access denied for user '${login.user}'@'${address}' (using password: ${hasPassword ? 'YES' : 'NO'})`;
    throw mysqlError('ER_ACCESS_DENIED_ERROR', message);
  }
  if (hasPassword) socket.channel.writer.begin().integer(markers.moreAuthData, 1).integer(FAST_LOGIN_DONE, 1).end();
  return grant;
}

async function switchPlugin({ socket: { channel }, greeting }: Caller, login: Login): Promise<Buffer> {
  if (!(login.capabilities & capabilities.pluginAuth))
    throw mysqlError('ER_NOT_SUPPORTED_AUTH_MODE', `Client does not support ${greeting.plugin}; consider upgrading it`);
  channel.writer.begin().integer(markers.eof, 1).terminatedText(greeting.plugin).terminatedText(greeting.salt).end();
  void channel.flush();
  return (await channel.read()) ?? Buffer.alloc(0);
}

/** The proof is the token's single hash, masked by a hash of the double hash and the salt. */
function proves(proof: Buffer, salt: Buffer, doubleHash: Buffer): boolean {
  const mask = hash('sha256', Buffer.concat([doubleHash, salt]), 'buffer');
  const singleHash = mask.map((byte, at) => byte ^ (proof[at] ?? 0));
  return hash('sha256', singleHash, 'buffer').equals(doubleHash);
}
