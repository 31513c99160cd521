import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import ts from 'typescript';
import { root } from '../support/processes.ts';
import { container, manifestPaths, pod, readYaml } from './manifests.ts';

const isKustomization = (path) => path.endsWith('kustomization.yaml');

/** The compiler's complaints about each resource as a literal of its API type. Unlike `validate()`, it sees misspelled fields. */
function typeErrors(resources) {
  const source = resources.map(({ apiVersion, kind, patch, ...fields }, index) => {
    const type = `import('kubernetes-models/${apiVersion}/${kind}').I${kind}`;
    return `export const r${index}: ${patch ? `Patch<${type}>` : type} = ${JSON.stringify({ apiVersion, kind, ...fields })};`;
  });
  source.push('type Patch<T> = { [K in keyof T]?: Patch<T[K]> };');
  const name = join(root, 'resources.ts');
  const options = {
    module: ts.ModuleKind.NodeNext,
    strict: true,
    skipLibCheck: true,
    types: [],
    lib: ['lib.es2020.d.ts'],
  };
  const host = ts.createCompilerHost(options);
  const { readFile } = host;
  host.readFile = (path) => (path === name ? source.join('\n') : readFile(path));
  const program = ts.createProgram([name], options, host);
  return program
    .getSemanticDiagnostics(program.getSourceFile(name))
    .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, ' '));
}

t.test('the manifests fit the Kubernetes schemas', async (t) => {
  const patches = manifestPaths
    .filter(isKustomization)
    .flatMap((path) => (readYaml(path).patches ?? []).map((patch) => join(dirname(path), patch.path ?? '')));
  const resources = manifestPaths
    .filter((path) => !isKustomization(path))
    .map((path) => ({ ...readYaml(path), patch: patches.includes(path) }))
    .filter(({ apiVersion }) => !apiVersion.startsWith('monitoring.coreos.com'));
  for (const resource of resources.filter(({ patch }) => !patch)) {
    const models = await import(`kubernetes-models/${resource.apiVersion}/${resource.kind}`);
    t.doesNotThrow(() => new models[resource.kind](resource).validate(), resource.kind);
  }
  const misspelled = { apiVersion: 'v1', kind: 'Service', spec: { selecter: {} } };
  const errors = typeErrors([...resources, misspelled]);
  t.match(errors, [/selecter/]);
  t.equal(errors.length, 1, errors.join('\n'));
});

t.test('the kustomizations name files that exist', async (t) => {
  for (const path of manifestPaths.filter(isKustomization)) {
    const { resources = [], components = [], patches = [] } = readYaml(path);
    const named = [...resources, ...components, ...patches.flatMap((patch) => patch.path ?? [])];
    t.same(
      named.filter((name) => !existsSync(join(root, dirname(path), name))),
      [],
      path,
    );
  }
});

t.test('the parts agree', async (t) => {
  const { labels } = readYaml('k8s/base/deployment.yaml').spec.template.metadata;
  const service = readYaml('k8s/base/service.yaml');
  const valueOf = (name) => Number(container.env.find((variable) => variable.name === name).value);
  t.same(service.spec.selector, labels);
  t.same(readYaml('k8s/base/disruption-budget.yaml').spec.selector.matchLabels, labels);
  t.same(readYaml('k8s/components/network-policy/network-policy.yaml').spec.podSelector.matchLabels, labels);
  t.same(readYaml('k8s/components/monitoring/service-monitor.yaml').spec.selector.matchLabels, service.metadata.labels);
  t.same(
    service.spec.ports.map(({ targetPort }) => targetPort),
    container.ports.map(({ name }) => name),
  );
  t.same(
    container.ports.map(({ containerPort }) => containerPort),
    ['SEGMINT_PORT', 'SEGMINT_GRPC_PORT', 'SEGMINT_REDIS_PORT'].map(valueOf),
  );
  t.ok(pod.terminationGracePeriodSeconds >= valueOf('SEGMINT_DRAIN_SECONDS') + 20, 'a stop fits in its grace period');
  t.same(
    readYaml('k8s/components/monitoring/prometheus-rule.yaml').spec,
    readYaml('monitoring/alerts.yaml'),
    'the PrometheusRule is up to date',
  );
  const nodes = Object.entries(readYaml('compose.yaml').services).filter(([, { build }]) => build);
  t.same(
    readYaml('monitoring/prometheus.yml').scrape_configs[0].static_configs[0].targets,
    nodes.map(([name]) => `${name}:8080`),
  );
});
