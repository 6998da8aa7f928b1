#!/usr/bin/env bash
# Installs Azurite for test/backends, whose moto and PostgreSQL come from realworld.sh.
set -euo pipefail

version=3.35.0
dir=${FLOTILLA_TOOLS:-$HOME/.cache/flotilla-tools}/azurite
[ -e "$dir/installed-$version" ] && exit
mkdir -p "$dir"
cd "$dir"
echo '{"private": true}' >package.json
npm install --no-audit --no-fund --ignore-scripts --loglevel=error "azurite@$version"
touch "installed-$version"
