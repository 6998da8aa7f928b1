#!/usr/bin/env bash
# Installs the web page's libraries, TypeScript and esbuild beside its source, where they look for each other.
set -euo pipefail
cd "$(dirname "$0")/../../internal/cli/web"

[ node_modules/.package-lock.json -nt package-lock.json ] && exit
npm ci --no-audit --no-fund --ignore-scripts --loglevel=error
