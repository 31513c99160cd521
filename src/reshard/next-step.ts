import type { Phase } from '../router/shard-io.js';

/** What takes a move on from a phase. `argument` names the move: nothing, or a space and more words. */
export function nextStep(phase: Phase, argument: string, readPercent = 0): string {
  const command = (verb: string, flags = ''): string => `segmint reshard ${verb}${argument}${flags}`;
  const [finish, cleanup] = [command('finish', ' --yes'), command('cleanup', ' --yes')];
  const resume = `run the same start or alter again, or ${command('rollback')}`;
  const share = [1, 5, 20, 50, 100].find((each) => each > readPercent);
  const steps = {
    ...{ preparing: resume, backfill: resume, verifying: command('verify'), finishing: finish },
    verified: share ? `${command('switch', ` --reads ${share}`)} to try the new layout, or ${finish}` : finish,
    ...{ finished: cleanup, cleaning: cleanup, 'rolling-back': command('rollback') },
  };
  return `Next: ${steps[phase]}`;
}
