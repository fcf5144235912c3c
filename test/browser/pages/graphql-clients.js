// One way to call each of the guide's clients. Each resolves with `data`, and rejects if there are errors.
import { parse } from 'graphql';

const dataOf = ({ data, error }) => (error ? Promise.reject(error) : data);
const noStore = { fetchOptions: { throttle: { persist: false } } };

export const clients = {
  'Apollo Client': {
    query: (text, variables) =>
      apollo.query({ query: parse(text), variables, context: { queryDeduplication: false } }).then(dataOf),
    mutate: (text, variables, isLogin) =>
      apollo.mutate({ mutation: parse(text), variables, context: isLogin ? noStore : {} }).then(dataOf),
  },
  urql: {
    query: (text, variables) => urql.query(text, variables).toPromise().then(dataOf),
    mutate: (text, variables, isLogin) =>
      urql
        .mutation(text, variables, isLogin ? noStore : {})
        .toPromise()
        .then(dataOf),
  },
  'graphql-request': {
    query: (text, variables) => client.request(text, variables),
    mutate(text, variables, isLogin) {
      const own = isLogin
        ? new client.constructor(client.url, { ...client.requestConfig, ...noStore.fetchOptions })
        : client;
      return own.request(text, variables);
    },
  },
};
