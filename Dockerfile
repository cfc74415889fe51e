FROM python:3.13-slim AS build
WORKDIR /source
COPY requirements.lock pyproject.toml README.md ./
RUN pip install --no-cache-dir --constraint requirements.lock uv
# Dependencies get a step of their own, so that a change to the source does not install them again.
RUN python -m venv --without-pip /opt/agent-registry \
 && uv pip install --python /opt/agent-registry --no-cache --compile-bytecode \
        --constraints requirements.lock --requirements pyproject.toml
COPY hatch_build.py ./
COPY registry registry
COPY migrations migrations
# The build sees no repository, so it is told its commit: --build-arg COMMIT=$(git describe --always --dirty)
ARG COMMIT=unknown
RUN echo "$COMMIT" > registry/commit.txt \
 && uv pip install --python /opt/agent-registry --no-cache --compile-bytecode --no-deps .

FROM python:3.13-slim
RUN groupadd --gid 10001 registry \
 && useradd --uid 10001 --gid registry --home-dir /data --shell /usr/sbin/nologin registry \
 && install -d -o registry -g registry -m 700 /data
COPY --from=build /opt/agent-registry /opt/agent-registry
ENV PATH=/opt/agent-registry/bin:$PATH \
    AGENT_REGISTRY_HOST=0.0.0.0 \
    AGENT_REGISTRY_PORT=8420 \
    AGENT_REGISTRY_DATA_DIR=/data \
    HF_HOME=/data/huggingface
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8420
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD no_proxy=127.0.0.1 python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:$AGENT_REGISTRY_PORT/readyz')"
ENTRYPOINT ["agent-registry"]
CMD ["serve"]
