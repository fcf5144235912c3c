// The inspector in Safari's engine.
import { afterAll, beforeAll, describe } from 'vitest';
import { launchWebKit, webKitIsMissing } from '../support/webkit.js';
import { testPanel } from './inspector-cases.js';
import { settingUpIn } from './inspector-driver.js';

describe.skipIf(webKitIsMissing && !process.env.CI)('webkit', () => {
  let browser;
  beforeAll(async () => {
    browser = await launchWebKit({ pageType: 'window' });
  });
  afterAll(() => browser?.close());

  testPanel(settingUpIn(() => browser));
});
