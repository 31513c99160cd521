// Imports point one way. Each folder is listed with those that it may import, and types count too.
const folders = {
  mysql: [],
  numbering: [],
  segment: [],
  snowflake: [],
  store: ['numbering', 'mysql'],
  allocator: ['numbering', 'store', 'segment', 'snowflake'],
  client: ['segment'],
  router: ['mysql'],
  reshard: ['mysql', 'router'],
  server: ['mysql', 'allocator', 'store', 'segment', 'snowflake', 'router', 'reshard'],
  cli: ['numbering', 'mysql', 'server', 'allocator', 'store', 'segment', 'snowflake', 'router', 'reshard'],
};

const routerLayers = {
  sql: [],
  catalog: ['sql'],
  plan: ['sql', 'catalog'],
  route: ['sql', 'catalog', 'plan'],
  backend: [],
  transaction: ['sql', 'catalog', 'backend'],
  fencing: ['sql', 'catalog', 'plan', 'route', 'backend', 'transaction'],
  execute: ['sql', 'catalog', 'plan', 'route', 'backend', 'transaction', 'fencing'],
  logical: ['sql', 'catalog', 'plan', 'route', 'backend', 'transaction', 'fencing', 'execute'],
  session: ['sql', 'catalog', 'plan', 'route', 'backend', 'transaction', 'fencing', 'execute', 'logical'],
  wire: ['backend', 'execute', 'session'],
  library: ['sql', 'plan', 'backend', 'execute', 'session', 'wire'],
};

function rulesFor(parent, layers) {
  return Object.entries(layers).map(([layer, allowed]) => ({
    name: `what ${parent}/${layer} may import`,
    from: { path: `^${parent}/${layer}/` },
    to: { path: `^${parent}/[^/]+/`, pathNot: `^${parent}/(${[layer, ...allowed].join('|')})/` },
  }));
}

const rules = [
  { name: 'no cycles', from: {}, to: { circular: true } },
  ...rulesFor('src', folders),
  ...rulesFor('src/router', routerLayers),
  {
    name: 'every folder has its place above',
    from: {
      path: '^src/(router/)?[^/]+/',
      pathNot: `^src/(${Object.keys(folders)
        .filter((name) => name !== 'router')
        .join('|')}|router/(${Object.keys(routerLayers).join('|')}))/|^src/router/[^/]+$`,
    },
    to: {},
  },
  {
    name: 'a reshard sees the router through ShardIo',
    from: { path: '^src/reshard/' },
    to: { path: '^src/router/', pathNot: '^src/router/shard-io\\.ts$' },
  },
  {
    name: 'planning is pure',
    from: { path: '^src/router/(sql|plan)/' },
    to: { dependencyTypes: ['core'], pathNot: '^(crypto|util)$' },
  },
  {
    name: 'only the server loads its frameworks',
    from: { path: '^src/', pathNot: '^src/server/' },
    to: { path: 'node_modules/(prom-client|fastify|@grpc/grpc-js)/' },
  },
  { name: "mysql2's internals stay its own", from: {}, to: { path: 'node_modules/mysql2/lib/' } },
];

export default {
  forbidden: rules.map((rule) => ({ ...rule, severity: 'error' })),
  options: { tsPreCompilationDeps: true, doNotFollow: 'node_modules' },
};
