import { isIP } from 'node:net';
import type { ConnectionOptions, SslOptions } from 'mysql2';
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

export type MysqlOptions = Omit<ConnectionOptions, 'stream'> & { database: string; stream: SocketFactory };

interface Tls {
  readonly ssl: ConnectionOptions['ssl'];
  /** Whether a server that offers no TLS will do. */
  readonly optional?: boolean;
}

/** mysql2's options for reaching a URL and logging in. `driver` is heard where the URL is silent. */
export function mysqlOptions(url: URL, driver: ConnectionOptions = {}): MysqlOptions {
  const parameters = url.searchParams;
  const address = readAddress(url, 3306, PARAMETERS);
  const socketPath = parameters.get('socketPath') ?? driver.socketPath;
  const { ssl, optional } = readTls(parameters, driver.ssl);
  const options = {
    ...address,
    socketPath,
    // As with the mysql client, a Unix socket counts as private already.
    ssl: optional && socketPath ? undefined : ssl,
    // Without TLS, a server that has not cached the password wants it encrypted with the server's own key.
    allowPublicKeyRetrieval: driver.allowPublicKeyRetrieval ?? true,
    enableCleartextPlugin: readSwitch(parameters, 'enableCleartextPlugin') ?? driver.enableCleartextPlugin,
  };
  if (socketPath) return { ...options, stream: socketFactory({ path: socketPath }, undefined) };
  // Given an IP address, mysql2 passes no name on, and the certificate would be checked against "localhost". With a
  // final dot it passes for a name, and Node drops the dot before it compares addresses.
  if (typeof ssl === 'object' && ssl.verifyIdentity && isIP(address.host)) options.host = `${address.host}.`;
  return { ...options, stream: socketFactory({ host: address.host, port: address.port }, optional ? ssl : undefined) };
}

function readTls(parameters: URLSearchParams, fallback: ConnectionOptions['ssl']): Tls {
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
