import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

// Imports point one way: each folder of src/ lists the folders that it may import.
const mayImport = {
  mysql: [],
  segment: [],
  snowflake: [],
  store: ['mysql'],
  allocator: ['store', 'segment', 'snowflake'],
  client: ['segment'],
  router: ['mysql'],
  reshard: ['mysql', 'router'],
  server: ['allocator', 'store', 'segment', 'snowflake', 'router', 'reshard'],
  cli: ['server', 'allocator', 'store', 'segment', 'snowflake', 'router', 'reshard'],
};

const layers = Object.entries(mayImport).map(([layer, allowed]) => {
  const banned = Object.keys(mayImport).filter((other) => other !== layer && !allowed.includes(other));
  const patterns = [{ regex: `^(\\.\\./)+(${banned.join('|')})/`, message: 'See docs/architecture.md.' }];
  const paths = layer === 'server' ? [] : ['prom-client', 'fastify', '@grpc/grpc-js'];
  return { files: [`src/${layer}/**`], rules: { 'no-restricted-imports': ['error', { patterns, paths }] } };
});

export default defineConfig(
  { ignores: ['dist', '.tap'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { rules: { 'no-undef': 'off' } },
  {
    files: ['src/**/*.ts'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/await-thenable': 'error',
    },
  },
  layers,
);
