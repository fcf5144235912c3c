export { defineInspector, type InspectorElement } from './element.js';
export { mountInspector, type MountOptions } from './mount.js';
export type { InspectorOptions } from './options.js';
