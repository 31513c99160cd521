const NO_MAX = 2n ** 63n - 2n;
/** The table in docs/reference.md: the share of the room at once, and for each second that counts. */
const SHARES = { restart: [0, 0.0001], restore: [1 / 256, 0.0004], command: [0, 0.0001] };

/** The least that the docs promise a counter skips, written apart from the code that skips it. */
export function promisedSkip(evidence, { counter, max }, ageMs) {
  const end = max === NO_MAX ? ([2n ** 31n, 2n ** 32n, 2n ** 53n].find((end) => end > counter) ?? max) : max + 1n;
  const room = Math.min(Number(end - counter), 2 ** 48);
  const seconds = ageMs < 30_000 ? ageMs / 1000 : 30 + 15 * Math.log(ageMs / 30_000);
  const [atOnce, perSecond] = SHARES[evidence];
  const blocks = Math.min(100, room / 16) * (evidence === 'restore' ? 16 : 4);
  return Math.floor(Math.min(room * (atOnce + perSecond * seconds) + blocks, room / 2));
}
