export { default as PQueue } from 'p-queue';
export * as library from 'sluice-fetch';
