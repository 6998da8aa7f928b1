#!/usr/bin/env bash
# Chromium, for the tests of the HTML report and the web page.
set -euo pipefail

command -v chromium >/dev/null && exit
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
