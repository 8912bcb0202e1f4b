// A payload does not say when it was sent, so only a process that knows it stood still can tell that one is stale.

/** Slack tells the sender that a request failed if it has no acknowledgement by then. */
const ACK_MS = 3000;
const BEAT_MS = 100;
/** What piled up in the sockets has been read after so many beats. */
const BEATS_TO_DRAIN = 2;

export interface StallWatch {
  /** Whether what is being read now may have waited past Slack's patience. */
  isWaking(): boolean;
  stop(): void;
}

export function watchStalls(): StallWatch {
  let last = performance.now();
  let draining = 0;
  const stoodStill = (): boolean => performance.now() - last > ACK_MS;
  const heart = setInterval(() => {
    draining = stoodStill() ? BEATS_TO_DRAIN : Math.max(0, draining - 1);
    last = performance.now();
  }, BEAT_MS).unref();
  return { isWaking: () => draining > 0 || stoodStill(), stop: () => clearInterval(heart) };
}
