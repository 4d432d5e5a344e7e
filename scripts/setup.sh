#!/bin/sh
# Installs what is missing, saying so, then the Python environment.
# `setup.sh test` and `setup.sh outside` add what only those tests need.
set -eu
cd "$(dirname "$0")/.."
tools=$PWD/.tools

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

is_installed() {
    dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed'
}

apt_install() {
    missing=
    for package; do
        is_installed "$package" || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    as_root apt-get update -qq
    # It makes PDFs faster and is optional: Ubuntu 22.04 and Debian 11 do not have it.
    if ! is_installed libharfbuzz-subset0 && apt-cache show libharfbuzz-subset0 2>/dev/null | grep -q '^Package:'; then
        missing="$missing libharfbuzz-subset0"
    fi
    echo "Installing system packages:$missing"
    # shellcheck disable=SC2086
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
}

brew_install() {
    for formula; do
        brew list "$formula" >/dev/null 2>&1 || { echo "Installing $formula with Homebrew"; brew install "$formula"; }
    done
}

if [ "$(uname)" = Darwin ]; then
    command -v brew >/dev/null || { echo "Install Homebrew first: https://brew.sh" >&2; exit 1; }
    brew_install postgresql@17 pango libomp font-dejavu
    [ "${1:-}" != test ] || [ -d "/Applications/Google Chrome.app" ] || brew_install google-chrome
    [ "${1:-}" != outside ] || brew_install pgbouncer postgresql@15
elif command -v apt-get >/dev/null; then
    packages="ca-certificates curl libgomp1 libpango-1.0-0 libpangoft2-1.0-0 fontconfig"
    packages="$packages fonts-dejavu-core fonts-wqy-microhei"
    ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || packages="$packages postgresql"
    # Ubuntu's Chromium is a snap, so there the browser test uses Playwright's own download.
    if [ "${1:-}" = test ] && grep -q '^ID=debian' /etc/os-release; then packages="$packages chromium"; fi
    if [ "${1:-}" = outside ]; then packages="$packages pgbouncer"; fi
    # shellcheck disable=SC2086
    apt_install $packages
else
    echo "This system has neither apt nor Homebrew: Postgres, Pango and DejaVu fonts must be installed already."
fi

PATH=$tools/bin:$PATH
if ! uv --version >/dev/null 2>&1; then
    echo "Installing uv into .tools"
    # From /, because a version manager may refuse to run Python beside .python-version.
    (cd / && python3 -m pip install --quiet --root-user-action=ignore --target "$tools" uv 2>/dev/null) ||
        curl -LsSf https://astral.sh/uv/install.sh | env UV_UNMANAGED_INSTALL="$tools/bin" sh
fi
uv sync --locked --inexact

if [ "${1:-}" = test ] && [ "$(uname)" != Darwin ] && ! command -v chromium >/dev/null; then
    .venv/bin/playwright install --with-deps --only-shell chromium
fi
