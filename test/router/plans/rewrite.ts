import { readFileSync, writeFileSync } from 'node:fs';
import { planFiles, withPlans } from './print.ts';

for (const file of planFiles) writeFileSync(file, withPlans(readFileSync(file, 'utf8')));
