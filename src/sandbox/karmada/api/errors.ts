import { STATUS_CODES } from "node:http";
import type { Resource } from "../kinds.js";

const REASONS: Record<number, string> = { 410: "Expired", 422: "Invalid", 500: "InternalError", 504: "Timeout" };

export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly reason = REASONS[code] ?? (STATUS_CODES[code] ?? "Unknown").replaceAll(" ", ""),
  ) {
    super(message);
  }

  toStatus(): object {
    const { message, reason, code } = this;
    return { kind: "Status", apiVersion: "v1", metadata: {}, status: "Failure", message, reason, code };
  }
}

export function invalid({ kind, metadata }: Resource, cause: string): ApiError {
  return new ApiError(422, `${kind} "${metadata.name}" is invalid: ${cause}`);
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
