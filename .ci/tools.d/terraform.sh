#!/usr/bin/env bash
# Installs Terraform, the judge of the forms that the OpenTofu at hand lacks, and a peer in benchmarks.
set -euo pipefail
. "$(dirname "$0")/../conda.sh"

conda_install terraform terraform=1.15.5
