import { Hono, type MiddlewareHandler } from 'hono';
import { deleteCookie, getCookie, setCookie } from 'hono/cookie';

export interface SignedIn {
  Variables: { user: string };
}

export interface Sessions {
  routes: Hono;
  /** Answers 401 unless the request has a session that is still good. */
  required: MiddlewareHandler<SignedIn>;
}

const COOKIE = 'inspections-session';
const LIFETIME = 5 * 60_000;

/** The demo believes any name. A real server checks a password here. */
export function createSessions(): Sessions {
  const sessions = new Map<string | undefined, { user: string; endsAt: number }>();

  const routes = new Hono()
    .post('/', async (c) => {
      const { user } = await c.req.parseBody();
      if (typeof user !== 'string' || !user || user.length > 40) return c.text('A name has 1 to 40 characters.', 422);
      const token = crypto.randomUUID();
      sessions.set(token, { user, endsAt: Date.now() + LIFETIME });
      setCookie(c, COOKIE, token, { httpOnly: true, sameSite: 'Strict' });
      return c.body(null, 204);
    })
    .delete('/', (c) => {
      sessions.delete(deleteCookie(c, COOKIE));
      return c.body(null, 204);
    });

  return {
    routes,
    async required(c, next) {
      const session = sessions.get(getCookie(c, COOKIE));
      if (!session || session.endsAt < Date.now()) return c.text('Sign in again.', 401);
      c.set('user', session.user);
      return next();
    },
  };
}
