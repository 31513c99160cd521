import type { Command } from 'commander';
import type { Finding } from '../../store/dialects/dialect.js';
import { databaseUrlOf, type StoreSettings } from '../open-store.js';
import { report, type Reporting } from '../report.js';
import { storeCommand } from '../settings.js';

export function addDoctor(program: Command): void {
  storeCommand(program, 'doctor', 'check the store, and say how to mend what is wrong').action(
    async (settings: StoreSettings & Reporting) => {
      const { diagnose } = await import('../../store/diagnose.js');
      const findings = await diagnose(databaseUrlOf(settings), settings);
      const ok = findings.every(({ status }) => status !== 'failed');
      report(settings, { ok, findings }, findings.map(formatFinding).join('\n'));
      if (!ok) process.exitCode = 1;
    },
  );
}

function formatFinding({ check, status, detail, mend }: Finding): string {
  return `${status.padEnd(8)}${check}: ${detail}${mend ? `\n${' '.repeat(8)}${mend}` : ''}`;
}
