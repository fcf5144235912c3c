import { once } from 'node:events';
import { createServer } from 'node:http';
import { createSecureServer } from 'node:http2';

const usedPorts = new Set();

async function throwawayCertificate() {
  const { generate } = await import('selfsigned');
  const pems = await generate([{ name: 'commonName', value: 'localhost' }], { keyType: 'ec', algorithm: 'sha256' });
  return { key: pems.private, cert: pems.cert };
}

/**
 * Serves a Node request listener (an Express app is one) on loopback. No port is handed out twice, so a browser has
 * nothing stored or cached for the origin.
 */
export async function serve(listener, { http2 = false } = {}) {
  const server = http2 ? createSecureServer(await throwawayCertificate(), listener) : createServer(listener);
  // Closing an idle connection can race with a request on it, which the browser would then send again.
  server.keepAliveTimeout = 0;
  const sockets = new Set();
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });

  async function listen(port) {
    await once(server.listen(port, '127.0.0.1'), 'listening');
    return server.address().port;
  }

  function dropConnections() {
    for (const socket of sockets) socket.destroy();
  }

  async function close() {
    if (!server.listening) return;
    const closed = new Promise((resolve) => server.close(resolve));
    dropConnections();
    await closed;
  }

  let port = await listen(0);
  while (usedPorts.has(port)) {
    await close();
    port = await listen(0);
  }
  usedPorts.add(port);

  return {
    origin: `${http2 ? 'https' : 'http'}://127.0.0.1:${port}`,
    port,
    dropConnections,
    down: close,
    up: () => listen(port),
    close,
  };
}
