// tap loads this before each test file. A test that throws `Missing` is skipped, except in CI, where it fails.
import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import t, { TestBase } from 'tap';
import { SKIPPED_LIST } from '../../scripts/skipped.js';

const { threw } = TestBase.prototype;

if (process.env.CI !== 'true') {
  TestBase.prototype.threw = function (error, ...rest) {
    if (error?.name !== 'Missing') return threw.call(this, error, ...rest);
    const name = this.parent ? this.name : 'the rest of the file';
    mkdirSync(dirname(SKIPPED_LIST), { recursive: true });
    appendFileSync(SKIPPED_LIST, `${error.message}: ${relative('.', process.argv[1])}: ${name}\n`);
    // The set-up was cut short, so nothing else will stop the servers that it had started.
    root(this).on('end', () => setImmediate(() => process.exit()));
    this.pass(name, { skip: error.message });
    this.end();
  };
  // tap does not hear of an error at a file's top level.
  process.on('uncaughtExceptionMonitor', (error) => {
    if (error?.name === 'Missing') process.once('uncaughtException', () => t.threw(error));
  });
}

const root = (test) => (test.parent ? root(test.parent) : test);
