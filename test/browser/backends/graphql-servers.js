// One small schema on two real servers, behind a real limiter.
import { ApolloServer } from '@apollo/server';
import {
  ApolloServerPluginInlineTraceDisabled,
  ApolloServerPluginLandingPageDisabled,
  ApolloServerPluginSchemaReportingDisabled,
  ApolloServerPluginUsageReportingDisabled,
} from '@apollo/server/plugin/disabled';
import { expressMiddleware } from '@as-integrations/express4';
import express from 'express';
import { rateLimit } from 'express-rate-limit';
import { createGraphQLError, createSchema, createYoga } from 'graphql-yoga';

const typeDefs = `
  type Query { double(n: Int!): Int! }
  type Mutation { addNote(text: String!): Int!, signIn(password: String!): Boolean! }
`;

const resolversFor = (notes) => ({
  Query: { double: (_, { n }) => 2 * n },
  Mutation: {
    addNote(_, { text }) {
      if (!text) throw createGraphQLError('A note needs a text');
      return notes.push(text);
    },
    signIn: () => true,
  },
});

export const graphqlServers = {
  'graphql-yoga': (resolvers) =>
    createYoga({ schema: createSchema({ typeDefs, resolvers }), batching: true, logging: false, graphiql: false }),
  async 'Apollo Server'(resolvers) {
    const server = new ApolloServer({
      typeDefs,
      resolvers,
      allowBatchedHttpRequests: true,
      stopOnTerminationSignals: false,
      plugins: [
        ApolloServerPluginInlineTraceDisabled(),
        ApolloServerPluginLandingPageDisabled(),
        ApolloServerPluginSchemaReportingDisabled(),
        ApolloServerPluginUsageReportingDisabled(),
      ],
    });
    await server.start();
    return expressMiddleware(server);
  },
};

/** An Express app with `/health`, and a limit on `path`. `gateway(request)` may give a status to answer in its place. */
export function limitedApp(path, limit) {
  const api = { app: express(), calls: [], gateway: () => undefined };
  api.app.use('/graphql', express.json());
  api.app.use((request, response, next) => {
    const { method, body } = request;
    if (request.path.startsWith(path))
      response.on('finish', () => api.calls.push({ method, body, status: response.statusCode }));
    const status = api.gateway(request);
    if (status) response.sendStatus(status);
    else next();
  });
  api.app.get('/health', (_, response) => response.set('cache-control', 'no-store').sendStatus(200));
  api.app.use(path, rateLimit({ windowMs: 1000, ...limit, standardHeaders: 'draft-8' }));
  return api;
}

export async function graphqlApi(name, limit) {
  const api = Object.assign(limitedApp('/graphql', limit), { notes: [] });
  api.app.use('/graphql', await graphqlServers[name](resolversFor(api.notes)));
  return api;
}
