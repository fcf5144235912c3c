/**
 * Directives that put `limit_req` in front of `upstream`, with the rate and bucket of this limit. nginx's `burst` counts
 * the requests beyond the first. Without `cors`, a page cannot read the 503 with which it refuses.
 */
export const nginxLimiter = ({ requests, per, burst }, upstream, { cors = true } = {}) => ({
  http: `limit_req_zone $server_port zone=api:1m rate=${(requests * 1000) / per}r/s;`,
  server: `location / {
    limit_req zone=api ${burst > 1 ? `burst=${burst - 1} nodelay` : ''};
    proxy_pass ${upstream};
    proxy_hide_header Access-Control-Allow-Origin;
    add_header Access-Control-Allow-Origin * ${cors ? 'always' : ''};
  }`,
});
