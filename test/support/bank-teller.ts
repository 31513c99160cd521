// Moves money through a router of its own until it is killed.
import { createRouter } from '../../src/router/index.ts';
import { moveMoney } from './bank.ts';

const db = await createRouter({ config: JSON.parse(process.argv[2]), onWarning: () => {} });
console.log('ready');
await Promise.all(Array.from({ length: 3 }, () => moveMoney(db, () => true)));
