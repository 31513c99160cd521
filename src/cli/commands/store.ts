import { type Command, Option } from 'commander';
import { databaseUrlOf, type StoreSettings } from '../open-store.js';
import { report, type Reporting } from '../report.js';
import { storeCommand } from '../settings.js';

export function addStore(program: Command): void {
  const store = program.command('store').description('move the store to another database');
  const target = new Option('--to <url>', 'an empty database, or one that this store has left');

  storeCommand(store, 'move', 'fence this store for good, and carry it to another database; resumes when run again')
    .addOption(target.env('SEGMINT_MOVE_TO').makeOptionMandatory())
    .option('--to-native', "leave Leaf's or tinyid's table behind; that system's own nodes must have stopped for good")
    .action(move);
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
    console.error(`Once the old nodes have stopped, give the next "segmint tag advance" ${forget}`);
  }
}
