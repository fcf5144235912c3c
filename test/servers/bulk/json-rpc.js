import { text } from 'node:stream/consumers';
import jayson from 'jayson';
import { JSONRPCServer } from 'json-rpc-2.0';
import { serveWithCors } from './with-cors.js';

/** `add` sums its parameters, `echo` returns them, and `note` appends them to `notes`. */
const methodsOver = (notes) => ({
  add: ([a, b]) => a + b,
  echo: (params) => params,
  note: (params) => notes.push(params),
});

/** jayson, at any path. */
export async function startJayson(options) {
  const notes = [];
  const methods = Object.entries(methodsOver(notes)).map(([name, method]) => [
    name,
    (params, done) => done(null, method(params)),
  ]);
  const [listener] = new jayson.Server(Object.fromEntries(methods), options).http().listeners('request');
  return { ...(await serveWithCors(listener)), notes };
}

/** json-rpc-2.0, at any path. It leaves HTTP to the application. */
export async function startJsonRpc2() {
  const notes = [];
  const rpc = new JSONRPCServer();
  for (const [name, method] of Object.entries(methodsOver(notes))) rpc.addMethod(name, method);
  const server = await serveWithCors(async (request, response) => {
    const answer = await rpc.receiveJSON(await text(request));
    if (answer) response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
    else response.writeHead(204).end();
  });
  return { ...server, notes };
}
