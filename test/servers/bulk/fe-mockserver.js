import { fileURLToPath } from 'node:url';
import mockserver from '@sap-ux/fe-mockserver-core';
import { serveWithCors } from './with-cors.js';

const FEMockserver = mockserver.default ?? mockserver;
const folder = fileURLToPath(new URL('notes-service/', import.meta.url));
// It would print a stack trace for every 404.
const logger = { info() {}, error() {} };

/** SAP's OData mock server, in version 2 or 4, with three `Notes` (`ID`, `text`) under `/odata`. */
export async function startFeMockserver(version) {
  const service = { urlPath: '/odata', metadataPath: `${folder}v${version}.xml`, mockdataPath: folder, logger };
  const odata = new FEMockserver({ services: [service], annotations: [], logger });
  await odata.isReady;
  const router = odata.getRouter();
  const server = await serveWithCors((request, response) =>
    router(request, response, () => response.writeHead(404).end()),
  );
  return { ...server, close: () => Promise.all([server.close(), odata.dispose()]) };
}
