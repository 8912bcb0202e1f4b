export const CHANNEL = { id: "C0DEPLOYS00", name: "deploys", botIsMember: true };

export interface Person {
  id: string;
  name: string;
}

export const VIEWER: Person = { id: "U0VIEWER000", name: "viewer" };

export function people(role: "deployer" | "approver", count: number): Person[] {
  return Array.from({ length: count }, (_, index) => ({
    id: `U0${role.toUpperCase()}${index + 1}`,
    name: index === 0 ? role : `${role} ${index + 1}`,
  }));
}
