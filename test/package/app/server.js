// What server rendering does: import every entry point with no DOM, and make a request.
import { createThrottler } from 'sluice-fetch';

const [url, ...entries] = process.argv.slice(2);
for (const entry of entries) await import(entry);

const response = await createThrottler().fetch(url);
console.log((await response.json()).path);
