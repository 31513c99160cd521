import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { launch, Missing, root, run, scratchFolder } from './processes.ts';

/** The release that wrote store schema 1. It runs on this clone's packages, which keep p-retry for it. */
const RELEASE = '2c075891ac3b395abd23554a8c2d9dac5877377d';

/** Unpacks the released source into a scratch folder. */
export async function releasedFolder() {
  const folder = scratchFolder();
  const archive = await launch(
    'git',
    ['archive', `--output=${folder}/release.tar`, RELEASE, 'src', 'sql', 'proto', 'package.json'],
    { cwd: root },
  ).exited;
  if (archive.code !== 0) throw new Missing('no git history with the released commit');
  await run('tar', ['-xf', 'release.tar'], { cwd: folder });
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  return folder;
}
