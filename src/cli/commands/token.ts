import { type Command, Option } from 'commander';
import type { TokenRecord, Tokens } from '../../store/tokens.js';
import { type StoreSettings, withStore } from '../open-store.js';
import { formatTable, report, type Reporting } from '../report.js';
import { storeCommand } from '../settings.js';

type Common = StoreSettings & Reporting;

export function addToken(program: Command): void {
  const token = program.command('token').description('make and revoke tokens that may do less than the admin token');

  storeCommand(token, 'create', 'make a token, and print it this once')
    .addOption(
      new Option('--role <role>', 'ids draws IDs; data uses the listed tables; sql and sql-read use the MySQL port')
        .choices(['ids', 'data', 'sql', 'sql-read'])
        .default('ids'),
    )
    .option('--tag, --tags <tags>', 'limit it to these tags, comma-separated or repeated (default: all)', collectTags)
    .option('--label <text>', 'a note on who holds it')
    .action(async (flags: Common & { role: string; tags?: string[]; label?: string }) => {
      const made = await withTokens(flags, (tokens) => tokens.create(flags));
      report(flags, made, made.token);
      console.error(`Made token ${made.id}. Only its hash is stored, so it can't be shown again.`);
    });

  storeCommand(token, 'list', 'list the tokens').action(async (flags: Common) => {
    const tokens = await withTokens(flags, (stored) => stored.list());
    report(flags, { tokens }, tokens.length > 0 ? formatTable(tokens.map(toLine)) : 'There are no tokens');
  });

  storeCommand(token, 'revoke <id>', 'revoke a token, named by its ID').action(async (id: string, flags: Common) => {
    const revoked = await withTokens(flags, (tokens) => tokens.revoke(id));
    report(flags, revoked, `Revoked token ${revoked.id}. Nodes refuse it within seconds.`);
  });
}

async function withTokens<T>(settings: StoreSettings, work: (tokens: Tokens) => Promise<T>): Promise<T> {
  const { Tokens } = await import('../../store/tokens.js');
  return withStore(settings, (store) => work(new Tokens(store)));
}

function collectTags(list: string, earlier: string[] = []): string[] {
  return [...earlier, ...list.split(/[\s,]+/).filter(Boolean)];
}

function toLine({ id, role, tags, label, created }: TokenRecord): object {
  return { id, role, tags: tags?.join(',') ?? '*', created: created.toISOString(), label: label ?? '' };
}
