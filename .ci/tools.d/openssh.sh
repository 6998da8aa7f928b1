#!/usr/bin/env bash
# Installs an SSH server, for the remote-exec and file provisioners.
set -euo pipefail
. "$(dirname "$0")/../conda.sh"

conda_install openssh openssh=10.5p1
