#!/usr/bin/env bash
# Installs what test/realworld needs: the AWS and PostgreSQL providers, moto, and
# a PostgreSQL server.
set -euo pipefail
. "$(dirname "$0")/../conda.sh"

conda_install realworld terraform-provider-aws=6.46.0 terraform-provider-postgresql=1.26.0 \
	moto=5.1.22 flask=3.1.3 flask-cors=6.0.2
mirror_provider realworld aws
mirror_provider realworld postgresql cyrilgdn

# The server does not run as root, so it must be where any user can reach it.
if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
fi
