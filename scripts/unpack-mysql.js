// Debian's releases have no MySQL, and on Ubuntu its package can't be installed beside MariaDB's. So its packages are
// unpacked into a cache folder, with the C library that they were built for. That needs no root and changes no system file.
import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { basename, join } from 'node:path';

export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'segmint');
const FOLDER = join(CACHE, 'mysql');

/** Where `mysqld`, `mysql` and `mysqldump` are once they are unpacked. */
export const UNPACKED_PROGRAMS = join(FOLDER, 'bin');

const output = (command, ...args) =>
  execFileSync(command, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
const shellQuote = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

/** Which packages hold MySQL, and the APT options that find them. */
function archive(scratch) {
  if (/^ID(_LIKE)?=.*ubuntu/m.test(readFileSync('/etc/os-release', 'utf8'))) {
    return { packages: ['mysql-server', 'mysql-client'], options: {} };
  }
  const mirrors = output('apt-get', 'indextargets', '--no-release-info', '--format', '$(REPO_URI)').split('\n');
  const mirror = mirrors.find((uri) => !uri.includes('security'));
  const list = join(scratch, 'unstable.list');
  writeFileSync(list, `deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror} unstable main\n`);
  return {
    packages: ['mysql-server-core', 'mysql-client-core', 'mysql-client'],
    options: { 'Dir::Etc::SourceList': list, 'Dir::Etc::SourceParts': '/dev/null' },
  };
}

/** Downloads MySQL and all that it depends on, as if nothing were installed, and returns the files. */
function download(scratch) {
  const { packages, options } = archive(scratch);
  const [lists, archives, status] = ['lists', 'archives', 'status'].map((name) => join(scratch, name));
  for (const folder of [lists, archives]) mkdirSync(join(folder, 'partial'), { recursive: true });
  writeFileSync(status, '');
  const flags = Object.entries({
    ...options,
    'Dir::State::Lists': lists,
    'Dir::State::status': status,
    'Dir::Cache': scratch,
    'APT::Sandbox::User': userInfo().username,
    'Debug::NoLocking': 'true',
  }).map(([name, value]) => `--option=${name}=${value}`);
  output('apt-get', '-qq', ...flags, 'update');
  output('apt-get', '-qq', ...flags, 'install', '--download-only', '--no-install-recommends', ...packages);
  return readdirSync(archives).flatMap((name) => (name.endsWith('.deb') ? join(archives, name) : []));
}

/** Writes a script for each program that runs it on the unpacked C library, wherever the folder is. */
function writeLaunchers(folder) {
  const files = readdirSync(join(folder, 'root'), { recursive: true });
  const loader = files.find((file) => /^(usr\/)?lib\/[^/]+\/ld-linux[^/]*$/.test(file));
  const architecture = loader.split('/').at(-2);
  const at = (path) => shellQuote(join(FOLDER, 'root', path));
  const libraries = [`lib/${architecture}`, `usr/lib/${architecture}`, 'usr/lib/mysql/private'].map(at).join(':');
  // The server's options follow the caller's, because --no-defaults counts only in first place.
  const programs = {
    'usr/bin/mysql': '',
    'usr/bin/mysqldump': '',
    'usr/sbin/mysqld': ` --basedir=${at('usr')} --plugin-dir=${at('usr/lib/mysql/plugin')} --lc-messages-dir=${at('usr/share/mysql')}`,
  };
  mkdirSync(join(folder, 'bin'));
  for (const [program, options] of Object.entries(programs)) {
    const script = `#!/bin/sh\nexec ${at(loader)} --library-path ${libraries} ${at(program)} "$@"${options}\n`;
    writeFileSync(join(folder, 'bin', basename(program)), script, { mode: 0o755 });
  }
}

export function unpackMysql() {
  if (existsSync(FOLDER)) return;
  console.log(`Unpacking MySQL for the tests into ${FOLDER}`);
  mkdirSync(CACHE, { recursive: true });
  const scratch = mkdtempSync(join(CACHE, 'unpacking-'));
  try {
    const unpacked = join(scratch, 'mysql');
    mkdirSync(unpacked);
    for (const file of download(scratch)) output('dpkg-deb', '--extract', file, join(unpacked, 'root'));
    writeLaunchers(unpacked);
    // The folder appears whole or not at all, so an interrupted run is simply done again.
    renameSync(unpacked, FOLDER);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
