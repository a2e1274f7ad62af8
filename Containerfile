# softwave, with Debian 12's HIP compiler and runtime. See docs/ci.md.
FROM golang:1.26-bookworm AS build
COPY . /src
WORKDIR /src
RUN GOTOOLCHAIN=auto make build

FROM debian:12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ hipcc libamdhip64-dev rocm-device-libs \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/bin/softwave /usr/local/bin/softwave
WORKDIR /work
CMD ["softwave", "demo"]
