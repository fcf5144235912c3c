export { createTRPCUntypedClient, httpBatchLink, httpLink } from '@trpc/client';
