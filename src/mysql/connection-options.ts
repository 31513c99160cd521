import { isIP } from 'node:net';
import mysql, { type ConnectionOptions, type SslOptions } from 'mysql2';
import { badUrl, readAddress, readUrlFiles } from '../database-url.js';
import { type SocketFactory, socketFactory } from './socket-factory.js';

const TLS_MODES: Record<string, SslOptions | undefined> = {
  disabled: undefined,
  preferred: { rejectUnauthorized: false },
  required: { rejectUnauthorized: false },
  verify_ca: { rejectUnauthorized: true },
  verify_identity: { rejectUnauthorized: true, verifyIdentity: true },
};
const TLS_FILES = { 'ssl-ca': 'ca', 'ssl-cert': 'cert', 'ssl-key': 'key' };
const PARAMETERS = ['ssl', 'ssl-mode', ...Object.keys(TLS_FILES), 'socketPath', 'enableCleartextPlugin'];

/** How to reach a database and log in, in mysql2's terms. */
export type Address = Omit<ConnectionOptions, 'ssl'> & {
  readonly host: string;
  readonly port: number;
  readonly database: string;
  readonly ssl: SslOptions | undefined;
  /** Whether a server that offers no TLS will do. */
  readonly tlsIsOptional: boolean;
};

interface Tls {
  readonly ssl: SslOptions | undefined;
  readonly optional?: boolean;
}

/** `driver` is heard where the URL is silent. */
export function addressOf(url: URL, driver: ConnectionOptions = {}): Address {
  const parameters = url.searchParams;
  const socketPath = parameters.get('socketPath') ?? driver.socketPath;
  const fallback = typeof driver.ssl === 'string' ? profileNamed(driver.ssl) : driver.ssl;
  const address = readAddress(url, 3306, PARAMETERS);
  const { ssl, optional = false } = readTls(parameters, fallback);
  return {
    ...driver,
    ...address,
    socketPath,
    // As with the mysql client, a Unix socket counts as private already.
    ssl: optional && socketPath ? undefined : ssl,
    tlsIsOptional: optional,
    // Without TLS, a server that has not cached the password wants it encrypted with the server's own key.
    allowPublicKeyRetrieval: driver.allowPublicKeyRetrieval ?? true,
    enableCleartextPlugin: readSwitch(parameters, 'enableCleartextPlugin') ?? driver.enableCleartextPlugin,
  };
}

/** The same for mysql2 itself. */
export function mysqlOptions(url: URL): Omit<ConnectionOptions, 'stream'> & { stream: SocketFactory } {
  const { tlsIsOptional, ...options } = addressOf(url);
  const { host, port, socketPath, ssl } = options;
  if (socketPath) return { ...options, stream: socketFactory({ path: socketPath }, undefined) };
  const stream = socketFactory({ host, port }, tlsIsOptional ? ssl : undefined);
  // Given an IP address, mysql2 passes no name on, and the certificate would be checked against "localhost". With a
  // final dot it passes for a name, and Node drops the dot before it compares addresses.
  return { ...options, stream, host: ssl?.verifyIdentity && isIP(host) ? `${host}.` : host };
}

/** The certificates that mysql2 keeps under a name such as "Amazon RDS". The pool opens no connection. */
function profileNamed(ssl: string): SslOptions {
  return (mysql.createPool({ ssl }).config as { connectionConfig: { ssl: SslOptions } }).connectionConfig.ssl;
}

function readTls(parameters: URLSearchParams, fallback: SslOptions | undefined): Tls {
  const ssl = parameters.get('ssl');
  if (ssl?.startsWith('{')) {
    const other = ['ssl-mode', ...Object.keys(TLS_FILES)].find((name) => parameters.has(name));
    if (other) throw badUrl(`takes either ssl={...} or ${other}, not both`);
    return { ssl: parseTlsJson(ssl) };
  }
  if (ssl !== null && ssl !== 'true' && ssl !== 'false') throw badUrl('takes ssl=true, ssl=false or a JSON object');

  const files = readUrlFiles(parameters, TLS_FILES);
  const verifies = ssl === 'true' || Object.keys(files).length > 0;
  const implied = verifies ? 'verify_identity' : ssl === 'false' ? 'disabled' : 'preferred';
  const mode = parameters.get('ssl-mode')?.toLowerCase() ?? implied;
  if (!Object.hasOwn(TLS_MODES, mode)) throw badUrl(`takes ssl-mode=${Object.keys(TLS_MODES).join(', ')}`);
  if (fallback && (mode === 'disabled' || mode === 'preferred')) return { ssl: fallback };
  return { ssl: TLS_MODES[mode] && { ...TLS_MODES[mode], ...files }, optional: mode === 'preferred' };
}

function readSwitch(parameters: URLSearchParams, name: string): boolean | undefined {
  const value = parameters.get(name);
  if (value !== null && value !== 'true' && value !== 'false') throw badUrl(`takes ${name}=true or ${name}=false`);
  return value === null ? undefined : value === 'true';
}

function parseTlsJson(text: string): SslOptions {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may hold a key.
    throw badUrl('has an ssl parameter that is not valid JSON');
  }
}
