# From the root of a clone:
#   docker build -f docs/deploy/Dockerfile -t raftmr --build-arg VERSION="$(git describe --tags --always)" .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o raftmr ./cmd/raftmr

# Jobs made of commands need bash and the usual tools. For Python or the like, build on this image.
FROM debian:13-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 raftmr \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/raftmr raftmr \
    && install -d -o raftmr -g raftmr /var/lib/raftmr /data
COPY --from=build /src/raftmr /usr/local/bin/raftmr
# A number, so that Kubernetes can tell that it isn't root.
USER 10001:10001
WORKDIR /data
# tini reaps the processes that jobs leave behind, and passes SIGTERM to raftmr alone.
ENTRYPOINT ["tini", "--", "raftmr"]
