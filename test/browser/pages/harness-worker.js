import * as library from 'sluice-fetch';

postMessage(Object.keys(library));
