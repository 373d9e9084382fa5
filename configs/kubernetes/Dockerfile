# The image of server.yaml. From the root of the checkout:
#
#     docker build -f configs/kubernetes/Dockerfile -t REGISTRY/paddock:TAG .

# Any image of Debian 12.
ARG BASE=debian:12-slim

FROM $BASE AS libraries
# The program loads libcurl and libmicrohttpd as it runs, so ldd does not list them.
# `kubectl cp` needs tar, which the base has.
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        ca-certificates libarchive13 libcurl4 libexpat1 libgit2-1.5 libjansson4 libmicrohttpd12 \
        libdeflate0 libsqlite3-0 libssl3 libyaml-0-2 zlib1g \
    && rm -rf /var/lib/apt/lists/*

FROM libraries AS build
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        cmake esbuild gcc libc6-dev ninja-build node-diff node-highlight.js pkg-config \
        libarchive-dev libcurl4-openssl-dev libexpat1-dev libgit2-dev libjansson-dev \
        libdeflate-dev libmicrohttpd-dev libsqlite3-dev libssl-dev libyaml-dev zlib1g-dev
COPY . /source
RUN cmake -S /source -B /build -G Ninja -DCMAKE_BUILD_TYPE=Release \
    && cmake --build /build --target paddock

FROM libraries
RUN useradd --uid 10001 --user-group --home-dir /var/lib/paddock --shell /usr/sbin/nologin paddock \
    && install -d -o paddock -g paddock /var/lib/paddock
COPY LICENSE /usr/local/share/doc/paddock/
COPY --from=build /build/paddock /usr/local/bin/
# By number, which a kubelet can check against runAsNonRoot.
USER 10001:10001
WORKDIR /var/lib/paddock
EXPOSE 7878
ENTRYPOINT ["paddock"]
CMD ["serve", "--data", "data", "--listen", "0.0.0.0:7878"]
