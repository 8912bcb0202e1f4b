export const CHANNEL = { id: "C0DEPLOYS00", name: "deploys", botIsMember: true };

export const DEPLOYERS = [
  { id: "U0DEPLOYER1", name: "deployer" },
  { id: "U0DEPLOYER2", name: "second deployer" },
];

export const USERS = [...DEPLOYERS, { id: "U0VIEWER000", name: "viewer" }];
