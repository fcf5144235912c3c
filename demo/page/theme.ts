import { find } from './dom.js';
import { changeSettings, onSettings, settings } from './settings.js';

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

const theme = (): string => settings().theme ?? (systemIsDark.matches ? 'dark' : 'light');

/** Calls the listener now, and whenever the theme may have changed. */
export function withTheme(listener: (theme: string) => void): void {
  const tell = (): void => listener(theme());
  onSettings(tell);
  systemIsDark.addEventListener('change', tell);
  tell();
}

export function startTheme(): void {
  const toggle = find('#theme');
  toggle.addEventListener('click', () => changeSettings({ theme: theme() === 'dark' ? 'light' : 'dark' }));
  withTheme((name) => {
    document.documentElement.dataset.theme = name;
    find('sluice-inspector').setAttribute('theme', name);
    toggle.textContent = name === 'dark' ? 'Light theme' : 'Dark theme';
  });
}
