<script>
  import { onMount } from 'svelte';
  import { queueStore } from '$lib/queue-store';
  import { throttler } from '$lib/throttler';

  const { data } = $props();
  const writes = $derived(queueStore(throttler, () => throttler.pending(data.notes)));
  const note = $state({ tags: ['kept'] });
  const tickets = $state([]);
  const titles = $derived($writes.map(({ meta }) => meta.note.tags[0]).join());

  onMount(() => {
    throttler.pause();
    tickets.push(throttler.enqueue(data.notes, { method: 'POST', body: 'a', throttle: { meta: { note } } }));
  });
</script>

<button onclick={() => throttler.resume()}>{data.path} [{titles}] {tickets[0]?.request.method}</button>
