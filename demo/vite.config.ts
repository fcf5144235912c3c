import { defineConfig } from 'vite';
import { alias } from '../vite.config.js';
import { createApi } from './api/routes.js';

export default defineConfig({
  resolve: { alias },
  server: { host: '127.0.0.1' },
  plugins: [{ name: 'demo-api', configureServer: ({ middlewares }) => void middlewares.use(createApi()) }],
});
