#!/usr/bin/env bash
# Installs what test/pulumi needs: three Node SDKs, the Pulumi CLI, and for
# `make test-long` the YAML language host and the Terraform bridge.
set -euo pipefail

repo=$(cd "$(dirname "$0")/../.." && pwd)
root=${FLOTILLA_TOOLS:-$HOME/.cache/flotilla-tools}/pulumi
mkdir -p "$root/bin" "$root/stamps"

cli=v3.277.0
bridge=v3.133.0
yaml=v1.36.0

# once STAMP COMMAND... runs the command unless it has succeeded before.
once() {
	local stamp=$root/stamps/$1
	shift
	[ -e "$stamp" ] && return
	"$@"
	touch "$stamp"
}

node_sdk() {
	local dir=$root/node/$1
	mkdir -p "$dir"
	echo '{"private": true}' >"$dir/package.json"
	(cd "$dir" && npm install --no-audit --no-fund --ignore-scripts --loglevel=error "@pulumi/pulumi@$1" "${@:2}")
}

# module NAME FROM PATTERN starts a module that requires the modules matching
# PATTERN at the versions in the go.mod FROM. Equal versions share Go's build
# cache, which saves minutes.
module() {
	rm -rf "$root/src/$1"
	mkdir -p "$root/src/$1"
	cd "$root/src/$1"
	{
		echo "module $1"
		grep '^go ' "$repo/go.mod"
		awk -v pattern="$3" '/^\t/ && $1 ~ pattern { print "require", $1, $2 }' "$2"
	} >go.mod
}

build() {
	go build -mod=mod -ldflags="-s -w ${3:-}" -o "$root/bin/$1" "$2"
}

build_cli() (
	module cli "$repo/go.mod" '^(golang.org/x/|google.golang.org/|go.opentelemetry.io/otel$)'
	go mod edit -require "github.com/pulumi/pulumi/pkg/v3@$cli"
	build pulumi github.com/pulumi/pulumi/pkg/v3/cmd/pulumi "-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$cli"
)

# The bridge and the YAML host are written against an older Pulumi than the CLI.
build_plugins() (
	module plugins "$root/src/cli/go.mod" '^(golang.org/x/|google.golang.org/|go.opentelemetry.io/|cloud.google.com/|github.com/aws/)'
	go mod edit \
		-require "github.com/pulumi/pulumi-terraform-bridge/v3@$bridge" \
		-require "github.com/pulumi/pulumi-yaml@$yaml" \
		-replace github.com/hashicorp/terraform-plugin-sdk/v2=github.com/pulumi/terraform-plugin-sdk/v2@v2.0.0-20260318212141-5525259d096b
	go get github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml@$yaml github.com/pulumi/pulumi-terraform-bridge/v3/dynamic@$bridge
	build pulumi-language-yaml github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml
	build pulumi-resource-terraform-provider github.com/pulumi/pulumi-terraform-bridge/v3/dynamic
)

once node-3.248.0 node_sdk 3.248.0 typescript@5 ts-node@10 @types/node@20
once node-2.25.2 node_sdk 2.25.2
once node-2.21.2 node_sdk 2.21.2
once "cli-$cli" build_cli
if [ -n "${FLOTILLA_TEST_LONG:-}" ]; then
	once "plugins-$bridge-$yaml" build_plugins
fi
