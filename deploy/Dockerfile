# From the repository's root: docker build -f deploy/Dockerfile -t drift-monitor:0.1.0 .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY monitor monitor
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir -c constraints.txt ".[fast]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --home-dir /var/lib/drift-monitor monitor \
    && install -d -o monitor -g monitor /var/lib/drift-monitor
COPY --from=build /opt/venv /opt/venv
# Kernels are compiled for the processor at hand, and kept beside the state for the next start.
ENV PATH=/opt/venv/bin:$PATH NUMBA_CACHE_DIR=/var/lib/drift-monitor/kernels
USER 10001:10001
WORKDIR /var/lib/drift-monitor
VOLUME /var/lib/drift-monitor
EXPOSE 9464
ENTRYPOINT ["drift-monitor"]
CMD ["run", "/etc/drift-monitor/config.yaml"]
