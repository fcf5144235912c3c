/** The tag of the sync, and the message that stands in for it where there is no Background Sync. */
export const TAG = 'sluice-fetch';
