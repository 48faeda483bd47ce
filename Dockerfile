ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
# Comma-separated, from [project.optional-dependencies] in pyproject.toml.
ARG EXTRAS=otel,redis
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY requirements/dev.txt pins.txt
COPY src src
RUN python -m venv /opt/synapse \
    && /opt/synapse/bin/pip install --no-cache-dir --constraint pins.txt ".[${EXTRAS}]"

FROM ${PYTHON_IMAGE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git libgomp1 openssh-client ripgrep \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --user-group --home-dir /data --no-create-home synapse \
    && install -d -o synapse -g synapse -m 700 /data /workspace
COPY --from=build /opt/synapse /opt/synapse
# A container's own hostname changes each time it is made, and runs and schedules belong to a host.
ENV PATH=/opt/synapse/bin:$PATH \
    HOME=/data \
    SYNAPSE_HOME=/data/synapse \
    SYNAPSE_HOST_NAME=synapse \
    PYTHONUNBUFFERED=1
USER 1000:1000
WORKDIR /workspace
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["synapse"]
CMD ["serve", "--host", "0.0.0.0"]
