export const secondsSince = (start: number): string => `${((performance.now() - start) / 1000).toFixed(1)} s`;

/** Makes so many requests at once, and resolves to a sentence on how they went. */
export async function burst(count: number, load: (id: number) => Promise<Response>): Promise<string> {
  const start = performance.now();
  const outcomes = await Promise.allSettled(Array.from({ length: count }, (_, index) => load(index + 1)));
  const answered = outcomes.filter((outcome) => outcome.status === 'fulfilled' && outcome.value.ok).length;
  return `${answered} of ${count} answered in ${secondsSince(start)}.`;
}
