// Makes a fresh clone ready for `npm start`, or with --for-tests for `npm test`. It uses only Node's own modules.
import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { findProgram as onPath } from './programs.js';
import { unpackMysql } from './unpack-mysql.js';

/** Debian's packages that the tests use, and how to tell that each is there. */
const SYSTEM_PACKAGES = {
  'mariadb-server': () => onPath('mariadbd'),
  postgresql: () => existsSync('/usr/lib/postgresql'),
  'libh2-java': () => existsSync('/usr/share/java/h2.jar'),
  'default-jdk-headless': () => onPath('javac'),
  prometheus: () => onPath('promtool'),
  haproxy: () => onPath('haproxy'),
  chromium: () => onPath('chromium'),
  openssl: () => onPath('openssl'),
  git: () => onPath('git'),
};

function run(command, ...args) {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  const { status } = spawnSync(command, args, { stdio: 'inherit', env, shell: process.platform === 'win32' });
  if (status === 0) return;
  console.error(`Failed: ${command} ${args.join(' ')}`);
  process.exit(1);
}

function installSystemPackages() {
  const missing = Object.keys(SYSTEM_PACKAGES).filter((name) => !SYSTEM_PACKAGES[name]());
  if (missing.length === 0) return;
  const install = ['apt-get', 'install', '--yes', '--no-install-recommends', ...missing];
  const sudo = process.getuid?.() === 0 ? [] : ['sudo', '--non-interactive'];
  if (!onPath('apt-get') || (sudo.length > 0 && spawnSync(sudo[0], [sudo[1], 'true']).status !== 0)) {
    console.error(`The tests need ${missing.join(', ')}. On Debian or Ubuntu, run:\n  sudo ${install.join(' ')}`);
    process.exit(1);
  }
  console.log(`Installing from the system's packages, for the tests: ${missing.join(', ')}`);
  run(...sudo, 'apt-get', 'update');
  run(...sudo, ...install);
}

const modifiedMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modifiedMs('node_modules/.package-lock.json') < modifiedMs('package-lock.json')) {
  run('npm', 'ci', '--prefer-offline', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
}
run('npm', 'run', '--silent', 'build');
if (process.argv.includes('--for-tests')) {
  installSystemPackages();
  unpackMysql();
  // tap must be rebuilt for the plugins that .taprc turns off.
  run('npx', 'tap', 'build');
}
