import { type Command, Option } from 'commander';
import { databaseUrlOf, type StoreSettings, withStore } from '../open-store.js';
import { report, type Reporting } from '../report.js';
import { storeCommand } from '../settings.js';

export function addStore(program: Command): void {
  const store = program.command('store').description('move the store, or tell it that it was restored');
  const target = new Option('--to <url>', 'an empty database, or one that this store has left');

  storeCommand(store, 'move', 'fence this store for good, and carry it to another database; resumes when run again')
    .addOption(target.env('SEGMINT_MOVE_TO').makeOptionMandatory())
    .option('--to-native', "leave Leaf's or tinyid's table behind; that system's own nodes must have stopped for good")
    .action(move);

  storeCommand(store, 'restored', 'run after any restore: skips every tag, and has nodes drop their blocks').action(
    restored,
  );
}

async function restored(flags: StoreSettings & Reporting): Promise<void> {
  const { tags, unconfirmed } = await withStore(flags, async (store) => {
    const unconfirmed = (await store.declareRestored()).map(({ id }) => id);
    return { tags: await store.tags.list(), unconfirmed };
  });
  report(flags, { tags, unconfirmed }, `Every tag has skipped forward (tags: ${tags.length})`);
  if (unconfirmed.length === 0) return;
  console.error(
    `These nodes did not answer: ${unconfirmed.join(', ')}. A backup lists the nodes that ran when it was made. ` +
      'If one of them has run since the restore and is now cut off, stop it: its blocks may repeat IDs.',
  );
}

async function move(flags: StoreSettings & Reporting & { to: string; toNative?: boolean }): Promise<void> {
  const { moveStore } = await import('../../store/move/move.js');
  const result = await moveStore(databaseUrlOf(flags), flags.to, { toNative: flags.toNative, onStep: console.error });
  const { from, to, copied } = result;
  const text = copied
    ? `Moved ${from} to ${to} (tags: ${copied.tags}, workers: ${copied.workers}, tokens: ${copied.tokens})`
    : `${from} has already moved to ${to}`;
  report(flags, result, text);
  console.error('Restart every node with the new SEGMINT_DATABASE_URL. Until then each serves only what it holds.');
  if (copied?.nodes.length) {
    const forget = copied.nodes.map((id) => `--forget ${id}`).join(' ');
    console.error(`Once the old nodes have stopped, give a "segmint tag advance" that waits for them ${forget}`);
  }
}
