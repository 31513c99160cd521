import type { ConnectionOptions, SslOptions } from 'mysql2';
import { badUrl, readAddress, readUrlFiles } from '../database-url.js';

const TLS_MODES: Record<string, SslOptions | undefined> = {
  disabled: undefined,
  required: { rejectUnauthorized: false },
  verify_ca: { rejectUnauthorized: true },
  verify_identity: { rejectUnauthorized: true, verifyIdentity: true },
};
const TLS_FILES = { 'ssl-ca': 'ca', 'ssl-cert': 'cert', 'ssl-key': 'key' };
const PARAMETERS = ['ssl', 'ssl-mode', ...Object.keys(TLS_FILES), 'socketPath'];

export function mysqlOptions(url: URL): ConnectionOptions {
  return {
    ...readAddress(url, 3306, PARAMETERS),
    socketPath: url.searchParams.get('socketPath') ?? undefined,
    ssl: tlsOptions(url.searchParams),
  };
}

function tlsOptions(parameters: URLSearchParams): SslOptions | undefined {
  const ssl = parameters.get('ssl');
  if (ssl?.startsWith('{')) return parseTlsJson(ssl);
  if (ssl !== null && ssl !== 'true' && ssl !== 'false') throw badUrl('takes ssl=true, ssl=false or a JSON object');

  const files = readUrlFiles(parameters, TLS_FILES);
  const implied = ssl === 'true' || Object.keys(files).length > 0 ? 'verify_identity' : 'disabled';
  const mode = parameters.get('ssl-mode')?.toLowerCase() ?? implied;
  if (!Object.hasOwn(TLS_MODES, mode)) throw badUrl(`takes ssl-mode=${Object.keys(TLS_MODES).join(', ')}`);
  return TLS_MODES[mode] && { ...TLS_MODES[mode], ...files };
}

function parseTlsJson(text: string): SslOptions {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may hold a key.
    throw badUrl('has an ssl parameter that is not valid JSON');
  }
}
