#!/usr/bin/env bash
# Installs golangci-lint.
set -euo pipefail
. "$(dirname "$0")/../conda.sh"

conda_install conda golangci-lint=2.12.2
