// Makes a fresh clone ready for `npm start`, or with --for-tests for `npm test`. Adding --clients makes it ready for
// `npm run test:clients`, and --for-demo is for `npm run demo`. It uses only Node's own modules.
import { spawnSync } from 'node:child_process';
import { existsSync, rmSync, statSync } from 'node:fs';
import { findProgram as onPath } from './programs.js';
import { SKIPPED_LIST } from './skipped.js';
import { unpackMysql } from './unpack-mysql.js';
import { unpackWordpress } from './unpack-wordpress.js';

/** Debian's packages that the tests use, and how to tell that each is there. */
const SYSTEM_PACKAGES = {
  'mariadb-server': () => onPath('mariadbd'),
  postgresql: () => onPath('initdb'),
  pgbouncer: () => onPath('pgbouncer'),
  'libh2-java': () => existsSync('/usr/share/java/h2.jar'),
  'default-jdk-headless': () => onPath('javac'),
  prometheus: () => onPath('promtool'),
  haproxy: () => onPath('haproxy'),
  'redis-server': () => onPath('redis-server'),
  'redis-tools': () => onPath('redis-cli'),
  'python3-redis': () => existsSync('/usr/lib/python3/dist-packages/redis'),
  chromium: () => onPath('chromium') || onPath('chromium-browser'),
  openssl: () => onPath('openssl'),
  git: () => onPath('git'),
};

/** The same, for the tests of real clients. */
const CLIENT_PACKAGES = {
  'python3-django': () => existsSync('/usr/lib/python3/dist-packages/django'),
  'python3-mysqldb': () => existsSync('/usr/lib/python3/dist-packages/MySQLdb'),
  'libmariadb-java': () => existsSync('/usr/share/java/mariadb-java-client.jar'),
  'golang-go': () => onPath('go'),
  'golang-github-go-sql-driver-mysql-dev': () => existsSync('/usr/share/gocode/src/github.com/go-sql-driver/mysql'),
  'php-cli': () => onPath('php'),
  'php-mysql': () => spawnSync('php', ['--ri', 'pdo_mysql']).status === 0,
};
const withClients = process.argv.includes('--clients');

function succeeds(command, ...args) {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  return spawnSync(command, args, { stdio: 'inherit', env, shell: process.platform === 'win32' }).status === 0;
}

function run(...words) {
  if (succeeds(...words)) return;
  console.error(`Failed: ${words.join(' ')}`);
  process.exit(1);
}

function getMysql() {
  try {
    unpackMysql();
  } catch (error) {
    console.error(`MySQL could not be unpacked, so it is looked for on PATH. ${error.message}`);
  }
}

/** What can't be had is no failure here: the tests that need it are skipped, or fail in CI. */
function getServers() {
  const packages = { ...SYSTEM_PACKAGES, ...(withClients && CLIENT_PACKAGES) };
  const missing = Object.keys(packages).filter((name) => !packages[name]());
  if (missing.length > 0) {
    const install = ['apt-get', 'install', '--yes', '--no-install-recommends', ...missing];
    const sudo = process.getuid?.() === 0 ? [] : ['sudo', '--non-interactive'];
    console.log(`Installing from the system's packages, for the tests: ${missing.join(', ')}`);
    if (!succeeds(...sudo, 'apt-get', 'update') || !succeeds(...sudo, ...install)) {
      console.error(`That failed. To install them, run:\n  sudo ${install.join(' ')}`);
    }
  }
  getMysql();
  try {
    if (withClients) unpackWordpress();
  } catch (error) {
    console.error(`WordPress could not be unpacked. ${error.message}`);
  }
}

const modifiedMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function getNpmPackages(folder, ...options) {
  if (modifiedMs(`${folder}/node_modules/.package-lock.json`) >= modifiedMs(`${folder}/package-lock.json`)) return;
  run('npm', 'ci', `--prefix=${folder}`, '--ignore-scripts', '--no-audit', '--no-fund', ...options);
}

getNpmPackages('.', '--prefer-offline', '--include=dev');
// A part of Prisma that the tests don't use asks for Node 22.
if (withClients) getNpmPackages('test/clients', '--engine-strict=false');
run('npm', 'run', '--silent', 'build');
const hasApt = onPath('apt-get') && onPath('dpkg-deb');
if (process.argv.includes('--for-demo') && hasApt && !onPath('mysqld') && !onPath('mariadbd')) getMysql();
if (process.argv.includes('--for-tests')) {
  if (hasApt) getServers();
  rmSync(SKIPPED_LIST, { force: true });
  // tap must be rebuilt for the plugins that .taprc turns off.
  run('npx', 'tap', 'build');
}
