import t from 'tap';
import { startServers } from '../support/router.ts';
import { testCode } from './logical/code.ts';
import { testSchema } from './logical/schema.ts';
import { testViews } from './logical/views.ts';

const [server] = await startServers(t, 1);
testSchema(server);
testViews(server);
testCode(server);
