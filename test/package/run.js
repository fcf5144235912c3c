import { exec } from 'node:child_process';
import { promisify } from 'node:util';

// Variables that the outer npm, git or vitest set would make a child act on this checkout, or build for tests.
const inherited = /^(npm_(package|lifecycle)_.*|npm_config_local_prefix|GIT_(DIR|INDEX_FILE|WORK_TREE)|NODE_ENV)$/;
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !inherited.test(name)));

/** Runs a command as a user would in a terminal, and gives its output. */
export async function run(command, cwd) {
  try {
    return (await promisify(exec)(command, { cwd, env })).stdout;
  } catch (error) {
    throw new Error(`${error.message}${error.stdout}`, { cause: error });
  }
}
