// Installing Debian's WordPress would bring a web server and start it. The tests need only its files.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE } from './unpack-mysql.js';

export const WORDPRESS = join(CACHE, 'wordpress');

export function unpackWordpress() {
  if (existsSync(WORDPRESS)) return;
  console.log(`Unpacking WordPress for the tests into ${WORDPRESS}`);
  mkdirSync(CACHE, { recursive: true });
  const cwd = mkdtempSync(join(CACHE, 'unpacking-'));
  try {
    execFileSync('apt-get', ['-qq', 'download', 'wordpress'], { cwd });
    execFileSync('dpkg-deb', ['--extract', readdirSync(cwd)[0], 'root'], { cwd });
    renameSync(join(cwd, 'root/usr/share/wordpress'), WORDPRESS);
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
