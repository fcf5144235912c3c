// Prints the counts in vitest's JSON report. A step that failed outside any test, such as lint, is one failure.
import { readFileSync } from 'node:fs';

const [path, status] = process.argv.slice(2);
const { numPassedTests = 0, numFailedTests = 0, testResults = [] } = JSON.parse(readFileSync(path, 'utf8') || '{}');

const hasFailed = ({ status }) => status === 'failed';
const brokenFiles = testResults.filter((file) => hasFailed(file) && !file.assertionResults.some(hasFailed));
const failed = Math.max(numFailedTests + brokenFiles.length, status === '0' ? 0 : 1);

console.log(`${numPassedTests} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
