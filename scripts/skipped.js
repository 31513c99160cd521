// The list of tests that were skipped for want of a program. With --print, this prints the list.
import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export const SKIPPED_LIST = fileURLToPath(new URL('../.tap/skipped.txt', import.meta.url));

if (process.argv.includes('--print') && existsSync(SKIPPED_LIST)) {
  const lines = [...new Set(readFileSync(SKIPPED_LIST, 'utf8').trim().split('\n'))].sort();
  console.log(`\nSkipped, because this machine lacks what they need:\n  ${lines.join('\n  ')}`);
}
