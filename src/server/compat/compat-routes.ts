import formbody from '@fastify/formbody';
import type { Routes } from '../service.js';
import { leafPages } from './leaf-pages.js';
import { leafRoutes } from './leaf-routes.js';
import { tinyidRoutes } from './tinyid-routes.js';

const BODY_LIMIT_BYTES = 4096;

/** The routes of Leaf and tinyid. Both take any method, read a form, and ignore any other body. */
export const compatRoutes: Routes = async (app, { service }) => {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (_request, _body, done) => done(null));
  await app.register(formbody, { bodyLimit: BODY_LIMIT_BYTES });
  await app.register(leafRoutes, { service });
  await app.register(leafPages, { service });
  await app.register(tinyidRoutes, { service });
};
