FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY src src
RUN npm run build
# The PostgreSQL and Oracle drivers are optional for the package. The image keeps them, at their locked versions.
RUN npm pkg delete devDependencies peerDependencies peerDependenciesMeta \
  && npm pkg set 'dependencies.pg=*' 'dependencies.oracledb=*' \
  && npm prune --ignore-scripts --no-audit --no-fund
RUN mkdir bin && chmod +x dist/cli/main.js && ln -s ../dist/cli/main.js bin/segmint

FROM node:24-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/bin bin
COPY proto proto
COPY sql sql
COPY docs docs
COPY README.md CHANGELOG.md ./
ENV PATH=/app/bin:$PATH
ENV NODE_ENV=production
ENV SEGMINT_HOST=0.0.0.0
# Containers with a store each would issue the same IDs.
ENV SEGMINT_EMBEDDED_STORE=false
# The image's user "node", by number so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 8080 9090 6379 3307
# With no shell or npm in between, signals reach Node.
ENTRYPOINT ["node", "dist/cli/main.js"]
CMD ["serve"]
