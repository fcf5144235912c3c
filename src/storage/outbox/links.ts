// Which stored write needs which. A write has links, which are names such as that of its sequence or of a temporary id.
// One that fails breaks some links, and the later writes of its user that have one of those fail with it.
import type { Entry } from './entry.js';
import type { Extension } from './extension.js';

export const sequenceLinkOf = ({ options }: Entry): string[] => (options?.sequence ? [`#${options.sequence}`] : []);

/** One that has failed with another write is also linked to the id of that. */
export const linksOf = (entry: Entry, extensions: readonly Extension[]): string[] => [
  ...sequenceLinkOf(entry),
  ...(entry.cause ? [entry.cause] : []),
  ...extensions.flatMap((extension) => extension.linksOf?.(entry) ?? []),
];

export function linksBrokenBy(entry: Entry, extensions: readonly Extension[]): string[] {
  const { reason } = entry;
  // A step that was aborted or overwritten is no longer wanted, so it stops none that are called later.
  const stopsSequence = reason && reason !== 'aborted' && reason !== 'superseded';
  return [
    ...(stopsSequence ? sequenceLinkOf(entry) : []),
    ...extensions.flatMap((extension) => extension.linksBrokenBy?.(entry) ?? []),
  ];
}
