// The ways in which an app sets the product up. Each gives the `tabs` that make the page's calls, and what it declared.
import { bulkUrl, probeUrl, receiptUrl } from './network.js';
import { API, createDice, OTHER_API, PAGE_LIFE, SECRET } from './pages.js';

const forEachOrigin = (ruleFor) => Object.fromEntries([API, OTHER_API].map((origin) => [origin, ruleFor(origin)]));

/** The server's own limit, if it has one. Otherwise the app is careful with its first collection. */
function limitOf({ page, trouble }) {
  if (!trouble.limit) return { prefix: page.activities[0].collection.url, limit: { requests: 10, per: 1000 } };
  const [collection] = trouble.collections ?? [];
  return { prefix: collection?.url ?? API, limit: trouble.limit };
}

function withLimit(rules, { prefix, limit }) {
  return { ...rules, [prefix]: { ...rules[prefix], limit } };
}

/** The ways in which a stored POST can survive an outage. */
const survivals = {
  key: () => ({ idempotencyKey: true }),
  probe: (origin, page) => ({ probe: probeUrl(origin, page) }),
  reconcile: (origin, page) => ({
    async reconcile({ headers }, { fetch }) {
      const receipt = await fetch(`${receiptUrl(origin, page)}/${headers.get('call-id')}`);
      if (receipt.status === 404) return null;
      if (!receipt.ok) throw new Error(`The receipt could not be read: ${receipt.status}`);
      return receipt;
    },
  }),
};

function storing({ sluice, fetch, page }) {
  const survival = createDice(page.seed + 2).oneOf('key', 'key', 'probe', 'reconcile');
  const rules = forEachOrigin((origin) => ({
    persist: true,
    ...survivals[survival](origin, page),
    prepare: () => ({ headers: { authorization: `Bearer ${SECRET}` } }),
  }));
  const open = (ownRules) =>
    sluice.createThrottler({
      fetch,
      rules: ownRules,
      storage: sluice.indexedDbStorage({ name: 'app' }),
      user: () => 'ann',
    });
  const addedHeaders = ['authorization', ...(survival === 'key' ? ['idempotency-key'] : [])];
  return { rules, open, declared: { stores: true, survival, addedHeaders } };
}

export const plainFetch = ({ fetch }) => ({ tabs: [{ fetch }] });

export const modes = {
  unconfigured: ({ sluice, fetch }) => ({ tabs: [sluice.createThrottler({ fetch })] }),

  limits(setting) {
    const { sluice, fetch } = setting;
    const configured = limitOf(setting);
    const rules = withLimit({ '*': {} }, configured);
    return { tabs: [sluice.createThrottler({ fetch, rules })], limitedPrefix: configured.prefix };
  },

  batched({ sluice, fetch, page }) {
    const rules = forEachOrigin((origin) => ({ batch: sluice.restBatch({ endpoint: bulkUrl(origin, page) }) }));
    return { tabs: [sluice.createThrottler({ fetch, rules })], batches: true };
  },

  stored(setting) {
    const { rules, open, declared } = storing(setting);
    return { tabs: [open(rules)], ...declared };
  },

  // They share a limit and stored writes. Half of the time the second one closes early.
  tabs(setting) {
    const { rules, open, declared } = storing(setting);
    const configured = limitOf(setting);
    const dice = createDice(setting.page.seed + 1);
    const tabs = [open(withLimit(rules, configured)), open(withLimit(rules, configured))];
    const closesAt = dice.chance(0.5) ? dice.between(1000, PAGE_LIFE) : undefined;
    return { tabs, ...declared, limitedPrefix: configured.prefix, closesAt };
  },
};
