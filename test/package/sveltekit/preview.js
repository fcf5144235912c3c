import { preview } from 'vite';

const server = await preview({ preview: { host: '127.0.0.1', port: 0 } });
process.send(server.resolvedUrls.local[0]);
