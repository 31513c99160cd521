import type { Command } from 'commander';
import { messageOf } from '../../errors.js';
import type { Finding } from '../../store/dialects/dialect.js';
import { databaseUrlOf, hasStore, type StoreSettings } from '../open-store.js';
import { report, type Reporting } from '../report.js';
import { type Settings, storeCommand, withSettings } from '../settings.js';

export function addDoctor(program: Command): void {
  const description = "check the store and the shard file's sources, and say how to mend what is wrong";
  withSettings(storeCommand(program, 'doctor', description), 'shardFile')
    .option('--mend', 'make the keys across shards agree with the rows')
    .action(async (settings: StoreSettings & Reporting & Pick<Settings, 'shardFile'> & { mend?: boolean }) => {
      const { shardFile } = settings;
      const { diagnose } = await import('../../store/diagnose.js');
      const findings = [
        ...(shardFile && !hasStore(settings) ? [] : await diagnose(databaseUrlOf(settings), settings)),
        ...(shardFile ? await diagnoseSources(shardFile, settings.mend === true) : []),
      ];
      const ok = findings.every(({ status }) => status !== 'failed');
      report(settings, { ok, findings }, findings.map(formatFinding).join('\n'));
      if (!ok) process.exitCode = 1;
    });
}

async function diagnoseSources(config: string, mend: boolean): Promise<Finding[]> {
  const { Runtime } = await import('../../router/session/runtime.js');
  const { checkSources } = await import('../../router/session/check-sources.js');
  const { checkKeys } = await import('../../router/execute/keys/check-keys.js');
  const { checkFamilies } = await import('../../router/execute/family/family-upkeep.js');
  let problems: Record<string, string[]>;
  const keys: Finding[] = [];
  try {
    const runtime = await Runtime.open({ config, onWarning: () => {} }, { serves: false });
    try {
      problems = await checkSources(runtime);
      const findings = [...(await checkKeys(runtime, { mend })), ...(await checkFamilies(runtime, { mend }))];
      for (const { subject, isRight, detail } of findings) {
        const outcome = isRight
          ? ({ status: 'ok' } as const)
          : ({ status: 'failed', mend: 'Run: segmint doctor --mend' } as const);
        keys.push({ check: `key ${subject}`, detail, ...outcome });
      }
    } finally {
      await runtime.close();
    }
  } catch (error) {
    problems = { sources: [messageOf(error)] };
  }
  const findings = Object.entries(problems).flatMap(([check, details]): Finding[] =>
    details.length > 0
      ? details.map((detail) => ({ check, status: 'failed', detail }))
      : [{ check, status: 'ok', detail: 'nothing is amiss' }],
  );
  return [...findings, ...keys];
}

function formatFinding({ check, status, detail, mend }: Finding): string {
  return `${status.padEnd(8)}${check}: ${detail}${mend ? `\n${' '.repeat(8)}${mend}` : ''}`;
}
