/** Registers how to stop something that has just started. */
export type Defer = (stop: () => unknown) => void;

/** The parts are stopped in reverse order: by `stop`, or at once if a later one cannot start. */
export async function assembled<T>(build: (defer: Defer) => Promise<T>): Promise<T & { stop(): Promise<void> }> {
  const stops: (() => unknown)[] = [];
  const stop = async (): Promise<void> => {
    for (const each of stops.splice(0).reverse()) await each();
  };
  try {
    return { ...(await build((each) => stops.push(each))), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
