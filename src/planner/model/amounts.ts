/** A number, or a percentage such as "25%". */
export type Amount = number | string;

export function resolveAmount(amount: Amount, total: number, round: (value: number) => number = Math.ceil): number {
  return typeof amount === "number" ? amount : round((Number.parseInt(amount, 10) * total) / 100);
}

export function isZero(amount: Amount | undefined): boolean {
  return Number.parseInt(String(amount ?? 0), 10) === 0;
}

/** As Kubernetes rounds: surge up, unavailable down, and one unavailable where both come to nothing. */
export function resolveLimits(
  surge: Amount,
  unavailable: Amount,
  size: number,
): { surge: number; unavailable: number } {
  const limits = { surge: resolveAmount(surge, size), unavailable: resolveAmount(unavailable, size, Math.floor) };
  return limits.surge + limits.unavailable === 0 ? { surge: 0, unavailable: 1 } : limits;
}
