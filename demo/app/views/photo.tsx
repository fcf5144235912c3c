import { useQuery } from '@tanstack/react-query';
import { useCallback, useRef, type ReactNode } from 'react';
import type { Inspection } from '../inspections.js';
import { throttler } from '../sync.js';

const PREVIEW_WIDTH = 88;

/** Small enough to go in a write's `meta`, where every tab finds it. There is none of a file that is no picture. */
export async function previewOf(file: File): Promise<string | undefined> {
  const bitmap = await createImageBitmap(file, { resizeWidth: PREVIEW_WIDTH, resizeQuality: 'high' }).catch(
    () => undefined,
  );
  if (!bitmap) return undefined;
  const canvas = Object.assign(document.createElement('canvas'), { width: bitmap.width, height: bitmap.height });
  canvas.getContext('2d')!.drawImage(bitmap, 0, 0);
  return canvas.toDataURL('image/jpeg');
}

/** An `<img src>` would pass the throttler by, and a long list of them would be refused. */
export function Thumbnail({ url, preview }: NonNullable<Inspection['photo']>): ReactNode {
  const { data: blob } = useQuery({
    queryKey: ['photo', url],
    async queryFn({ signal }): Promise<Blob> {
      const response = await throttler.fetch(url!, { signal, priority: 'low', throttle: { batch: false } });
      if (!response.ok) throw new Error('The photo did not load.');
      return response.blob();
    },
    enabled: !!url,
    staleTime: Infinity,
  });
  const show = useCallback(
    (image: HTMLImageElement) => {
      const source = (image.src = URL.createObjectURL(blob!));
      return () => URL.revokeObjectURL(source);
    },
    [blob],
  );
  if (blob) return <img key="saved" className="photo" ref={show} alt="Photo" />;
  return preview ? <img className="photo" src={preview} alt="Photo" /> : <span className="photo">Photo</span>;
}

export function PhotoButton({ onPick }: { onPick(photo: File): void }): ReactNode {
  const picker = useRef<HTMLInputElement>(null);
  return (
    <>
      <button className="quiet" onClick={() => picker.current?.click()}>
        Photo
      </button>
      <input
        ref={picker}
        type="file"
        accept="image/*"
        hidden
        onChange={({ target }) => {
          const photo = target.files?.[0];
          if (photo) onPick(photo);
          target.value = '';
        }}
      />
    </>
  );
}
