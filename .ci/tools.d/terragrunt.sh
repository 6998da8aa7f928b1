#!/usr/bin/env bash
# Installs Terragrunt, which test/realworld has drive Flotilla.
set -euo pipefail
. "$(dirname "$0")/../conda.sh"

conda_install terragrunt terragrunt=1.0.6
