import type { ConnectionOptions } from 'node:tls';
import type { ClientConfig } from 'pg';
import { badUrl, readAddress, readUrlFiles } from '../../database-url.js';

const TLS_MODES = ['disable', 'require', 'verify-ca', 'verify-full'];
const TLS_FILES = { sslrootcert: 'ca', sslcert: 'cert', sslkey: 'key' };
const PARAMETERS = ['sslmode', ...Object.keys(TLS_FILES), 'host', 'options', 'application_name'];

/**
 * Where to connect and how, with libpq's names and meanings. pg's own URL parser gives the TLS modes other meanings,
 * and passes over a misspelled parameter, which would turn TLS off.
 */
export function postgresOptions(url: URL): ClientConfig {
  const parameters = url.searchParams;
  const address = readAddress(url, 5432, PARAMETERS);
  if (!address.database) throw badUrl('names no database');
  const host = parameters.get('host') ?? address.host;
  return {
    ...address,
    host,
    application_name: parameters.get('application_name') ?? 'segmint',
    ssl: tlsOptions(host, parameters),
  };
}

/** The settings in `options`, where a backslash makes a space part of a word. */
export function postgresSettings(url: URL): [string, string][] {
  const words = url.searchParams.get('options')?.match(/(?:\\.|\S)+/g) ?? [];
  return words.flatMap((word, at) => {
    if (word === '-c') return [];
    const text = (words[at - 1] === '-c' ? `-c${word}` : word).replace(/\\(.)/g, '$1');
    const [, name, value = ''] = /^-[-c]([\w.-]+)=(.*)$/.exec(text) ?? [];
    if (!name) throw badUrl('takes options such as -cname=value');
    return [[name.replaceAll('-', '_'), value]];
  });
}

function tlsOptions(host: string, parameters: URLSearchParams): ConnectionOptions | false | undefined {
  const files = readUrlFiles(parameters, TLS_FILES);
  const mode = parameters.get('sslmode')?.toLowerCase() ?? (Object.keys(files).length > 0 ? 'verify-full' : undefined);
  if (mode === undefined) return undefined;
  if (!TLS_MODES.includes(mode)) throw badUrl(`takes sslmode=${TLS_MODES.join(', ')}`);
  if (mode === 'disable') return false;
  // Anyone can get a certificate from a public authority, so without a name check that would prove nothing.
  if (mode === 'verify-ca' && !parameters.has('sslrootcert')) throw badUrl('needs sslrootcert for sslmode=verify-ca');
  return {
    ...files,
    // Given an IP address, pg passes no name on, and the certificate would be checked against "localhost".
    host,
    rejectUnauthorized: mode === 'verify-full' || parameters.has('sslrootcert'),
    ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  };
}
