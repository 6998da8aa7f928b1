#!/usr/bin/env bash
# Installs Terraform, which only the benchmarks run.
set -euo pipefail
. "$(dirname "$0")/../../.ci/conda.sh"

conda_install terraform terraform=1.15.5
