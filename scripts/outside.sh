#!/bin/sh
# Installs the programs that tests/outside needs, and runs those tests. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
scripts/setup.sh outside

# Postgres refuses root, and its own user cannot read below root's home.
if [ "$(id -u)" = 0 ]; then tools=/var/cache/tuyere-tests; else tools=$PWD/.tools/conda; fi
conda=$(command -v micromamba || command -v mamba || command -v conda || true)
if [ -n "$conda" ] && [ ! -x "$tools/bin/postgres" ]; then
    echo "Installing the newest Postgres and Docker Compose from conda-forge into $tools"
    "$conda" create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge postgresql docker-compose
fi
[ -x "$tools/bin/postgres" ] ||
    echo "There is no micromamba or conda, so the tests use the system's Postgres, and name what they cannot try."
OUTSIDE_PROGRAMS=$tools/bin .venv/bin/pytest -q -rs tests/outside "$@"
