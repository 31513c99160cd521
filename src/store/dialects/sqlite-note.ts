import { hash } from 'node:crypto';
import { closeSync, constants, existsSync, futimesSync, lstatSync, openSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { LastWrite } from './dialect.js';

// A snapshot of the volume takes the witness file back together with the database. So an empty file in the temporary
// folder, whose time is that of the store's last use, is kept as well. A snapshot of the whole machine takes that
// back too, but needs a new boot, and the boot is part of the file's name.

const BOOT_ID_FILE = '/proc/sys/kernel/random/boot_id';
const bootId = existsSync(BOOT_ID_FILE) ? readFileSync(BOOT_ID_FILE, 'utf8') : '';

export function notePath(storeId: string): string {
  return join(tmpdir(), `segmint-used-${hash('sha256', `${process.getuid?.()} ${bootId} ${storeId}`).slice(0, 24)}`);
}

export function readNote(storeId: string): LastWrite {
  const stats = lstatSync(notePath(storeId), { throwIfNoEntry: false });
  return stats ? Math.floor(stats.mtimeMs) : 'unknown';
}

export function writeNote(storeId: string, atMs: number): void {
  try {
    const file = openSync(notePath(storeId), constants.O_WRONLY | constants.O_CREAT | constants.O_NOFOLLOW, 0o600);
    try {
      futimesSync(file, new Date(atMs), new Date(atMs));
    } finally {
      closeSync(file);
    }
  } catch {
    // Where the folder is read-only there is no note, and each start counts as a restart of the database.
  }
}
