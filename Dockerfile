FROM node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY src src
# The stand-ins are for the demo and the tests, and have no place beside real tokens.
RUN npx tsc -p tsconfig.json && rm -r dist/sandbox

FROM node:22-slim AS dependencies
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --omit=dev --ignore-scripts --no-audit --no-fund
# The demo's Redis.
RUN npm uninstall --omit=dev --ignore-scripts --no-audit --no-fund js-redis-server

FROM node:22-slim
ENV NODE_ENV=production
WORKDIR /app
COPY --from=dependencies /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json app-manifest.yml ./
COPY charts/karmada-rollout-bot/rights.yaml charts/karmada-rollout-bot/
# A number, because Kubernetes cannot check `runAsNonRoot` against a name.
USER 1000:1000
EXPOSE 3000
ENTRYPOINT ["node", "/app/dist/cli.js"]
CMD ["start"]
