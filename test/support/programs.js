import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

const { env } = process;

const onPath = (...names) =>
  names.flatMap((name) =>
    [...(env.PATH ?? '').split(delimiter), '/usr/bin', '/usr/sbin', '/snap/bin', '/opt/homebrew/bin']
      .filter(Boolean)
      .map((directory) => join(directory, process.platform === 'win32' ? `${name}.exe` : name)),
  );

const onMac = (app, binary = app) =>
  ['/', homedir()].map((root) => join(root, 'Applications', `${app}.app`, 'Contents/MacOS', binary));

const onWindows = (path) =>
  [env.PROGRAMFILES, env['PROGRAMFILES(X86)'], env.LOCALAPPDATA].filter(Boolean).map((root) => join(root, path));

const programs = {
  chromium: {
    variable: 'CHROMIUM_PATH',
    install: 'Chromium or Google Chrome (Debian: apt install chromium)',
    places: [
      ...onPath('chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'),
      '/opt/google/chrome/chrome',
      ...onMac('Chromium'),
      ...onMac('Google Chrome'),
      ...onWindows('Chromium/Application/chrome.exe'),
      ...onWindows('Google/Chrome/Application/chrome.exe'),
    ],
  },
  firefox: {
    variable: 'FIREFOX_PATH',
    install: 'Firefox (Debian: apt install firefox-esr)',
    places: [
      ...onPath('firefox-esr', 'firefox'),
      ...onMac('Firefox', 'firefox'),
      ...onWindows('Mozilla Firefox/firefox.exe'),
    ],
  },
  nginx: {
    variable: 'NGINX_PATH',
    install: 'nginx (Debian: apt install nginx-light)',
    places: onPath('nginx'),
  },
  django: {
    variable: 'DJANGO_PYTHON',
    install: 'Django REST Framework (Debian: apt install python3-djangorestframework python3-django-cors-headers)',
    places: ['rest_framework', 'corsheaders'].every((name) => existsSync(`/usr/lib/python3/dist-packages/${name}`))
      ? ['/usr/bin/python3']
      : [],
  },
};

/** The program's path, if it is installed. Its environment variable replaces the search. */
export function findProgram(name) {
  const { variable, places } = programs[name];
  return (env[variable] ? [env[variable]] : places).find((path) => existsSync(path));
}

export function explainMissing(name) {
  const { variable, install } = programs[name];
  return env[variable]
    ? `${variable} is ${env[variable]}, which does not exist. Correct it, or unset it and install ${install}.`
    : `${name} was not found. Install ${install}, or set ${variable}.`;
}

export function requireProgram(name) {
  const path = findProgram(name);
  if (!path) throw new Error(explainMissing(name));
  return path;
}
