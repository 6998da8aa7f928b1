#!/usr/bin/env bash
# Installs OpenTofu, a mirror of small real providers, and a CLI configuration
# (tofurc) that names the mirror.
set -euo pipefail
. "$(dirname "$0")/../conda.sh"

providers=(external=2.4.0 local=2.9.0 null=3.3.0 random=3.9.0 time=0.14.0 tls=4.3.0)
conda_install conda opentofu=1.11.5 "${providers[@]/#/terraform-provider-}"
for provider in "${providers[@]}"; do
	mirror_provider conda "${provider%=*}"
done

cat >"$tools/tofurc" <<EOF
provider_installation {
  filesystem_mirror { path = "$tools/mirror" }
}
EOF
