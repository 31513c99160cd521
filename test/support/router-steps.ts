import { Link } from '../../src/router/backend/link.ts';

/** The steps of a commit on two sources, each with whether the transaction must stand once that step is done. */
export const commitSteps = [
  ['INSERT INTO segmint_decisions', false],
  ['XA PREPARE', false],
  ['; COMMIT', true],
];

/** Runs `act` once in this process, when the server has answered the first SQL that matches. It may throw in its place. */
export function afterStep(pattern, act) {
  const { query } = Link.prototype;
  Link.prototype.query = async function (sql, ...rest) {
    const answer = await query.call(this, sql, ...rest);
    if (Link.prototype.query === query || !new RegExp(pattern).test(sql)) return answer;
    Link.prototype.query = query;
    await act();
    return answer;
  };
}

/** Moves money between two accounts. */
export function transfer(db, from, to, amount = 1) {
  return db.transaction(async (tx) => {
    await tx.query('UPDATE account SET balance = balance - ? WHERE id = ?', [amount, from]);
    await tx.query('UPDATE account SET balance = balance + ? WHERE id = ?', [amount, to]);
  });
}
