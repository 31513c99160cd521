import { SegmintError } from '../../errors.js';
import { isMysqlError } from '../../mysql/errors.js';
import { problemResponse, sendProblem, toFailure } from '../problem.js';
import { Type } from '../schema-types.js';
import type { Routes } from '../service.js';

const bodyLimit = 16 * 2 ** 20;
const closed = { additionalProperties: false };
const Row = Type.Record(Type.String(), Type.Unknown());
const Ids = Type.Array(Type.String());
const statement = { sql: Type.String(), params: Type.Optional(Type.Array(Type.Unknown())) };
const Cursor = Type.Optional(Type.Union([Type.String(), Type.Null()]));
const SqlBody = Type.Object(
  {
    ...statement,
    sql: Type.Optional(statement.sql),
    page: Type.Optional(Type.Object({ size: Type.Integer({ minimum: 1, maximum: 10_000 }), cursor: Cursor }, closed)),
    statements: Type.Optional(Type.Array(Type.Object(statement, closed), { minItems: 1, maxItems: 1000 })),
  },
  closed,
);
const Result = Type.Partial(
  Type.Object({ rows: Type.Array(Type.Object({})), cursor: Cursor, affectedRows: Type.Integer(), ids: Ids }),
);
const Answer = Type.Object({ ...Result.properties, results: Type.Optional(Type.Array(Result)) });

/** Duplicates, foreign keys, lock waits and deadlocks. */
const conflicts = [
  'ER_DUP_ENTRY',
  'ER_ROW_IS_REFERENCED_2',
  'ER_NO_REFERENCED_ROW_2',
  'ER_LOCK_WAIT_TIMEOUT',
  'ER_LOCK_DEADLOCK',
] as const;

export const dataRoutes: Routes = async (app, { service }) => {
  const { router, claims } = service;
  if (!router) return;
  // Loaded on use, since it brings the router's parser with it.
  const { insertRows, runPage, runSql, runTransaction } = await import('./run-sql.js');
  // Before the body is read, so that a stranger can't make the node parse it.
  app.addHook('onRequest', async (request, reply) => {
    service.access.check(request.raw, 'data');
    reply.header('cache-control', 'no-store').header('segmint-store', service.allocator.store.id);
  });
  app.setErrorHandler((error: Error & { code?: string; errno?: number; sqlState?: string }, _request, reply) => {
    if (!error.sqlState) throw error;
    const kind = isMysqlError(error, ...conflicts) ? 'SEGMINT_CONFLICT' : 'SEGMINT_INVALID_ARGUMENT';
    const failure = toFailure(new SegmintError(kind, error.message), service);
    sendProblem(reply, failure, { code: error.code ?? `ER_${error.errno}`, errno: error.errno });
  });

  app.post(
    '/v1/tables/:table/rows',
    {
      bodyLimit,
      schema: {
        summary: 'Insert rows, all or none',
        params: Type.Object({ table: Type.String() }),
        body: Type.Object({ rows: Type.Array(Row, { maxItems: 100_000 }) }, closed),
        response: { 200: Type.Object({ ids: Ids }), ...problemResponse },
      },
    },
    async ({ params: { table }, body: { rows } }, reply) => {
      if (!router.tables.includes(table))
        throw new SegmintError('SEGMINT_NOT_FOUND', `The shard file has no table "${table}"`);
      const claim = claims.of(reply.raw);
      return { ids: rows.length > 0 ? await claim.runInTurn(() => insertRows(router, table, rows, claim)) : [] };
    },
  );

  app.post(
    '/v1/sql',
    {
      bodyLimit,
      schema: {
        summary: 'Run a statement, read a page, or run statements as one transaction',
        body: SqlBody,
        response: { 200: Answer, ...problemResponse },
      },
    },
    async ({ body }, reply) => {
      const { sql, params = [], page, statements } = body;
      const claim = claims.of(reply.raw);
      if (statements && Object.keys(body).length === 1)
        return { results: await claim.runInTurn(() => runTransaction(router, statements, claim)) };
      if (statements || sql === undefined)
        throw new SegmintError('SEGMINT_INVALID_ARGUMENT', 'Send either "sql", or "statements" alone');
      if (page) return claim.runInTurn(() => runPage(router, { sql, params }, page, claim));
      return claim.runInTurn(() => runSql(router, { sql, params }, claim));
    },
  );
};
