// What the recipes import, to be bundled for runtimes that have no node_modules.
export { Hono } from 'hono5';
export { batchHandler } from '../../../src/server/index.ts';
