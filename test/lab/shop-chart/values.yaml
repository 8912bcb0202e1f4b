tag: v1
mode: calm
environment: staging
