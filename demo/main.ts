/// <reference types="vite/client" />
import { defineInspector } from 'sluice-fetch/devtools';
import { startControls } from './page/controls.js';
import { simulateOffline } from './page/network.js';
import { startRace } from './page/race.js';
import { sceneInUrl, startTheatre } from './page/theatre.js';
import { startTheme } from './page/theme.js';

simulateOffline();
defineInspector();
startTheme();
startControls();
startRace(!sceneInUrl());
startTheatre();
