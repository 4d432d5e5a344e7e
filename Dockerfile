FROM python:3.15-slim-trixie AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/tuyere UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# The libraries come first, so that a change to tuyere does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --extra dask --no-install-project
COPY . .
RUN uv sync --locked --no-dev --extra dask --no-editable

FROM python:3.15-slim-trixie
# Postgres gives `tuyere backup` its pg_dump, and the demo a database of its own.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-17 libgomp1 libpango-1.0-0 libpangoft2-1.0-0 \
        libharfbuzz-subset0 fontconfig fonts-dejavu-core fonts-wqy-microhei \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home tuyere \
    && install -d -o tuyere -g tuyere -m 700 /data
COPY --from=build /opt/tuyere /opt/tuyere
ENV PATH=/opt/tuyere/bin:$PATH TUYERE_HOME=/data
USER tuyere
WORKDIR /data
CMD ["tuyere", "serve"]
