# shellcheck shell=bash
# Sourced by the scripts in tools.d that install from conda-forge.

tools=${FLOTILLA_TOOLS:-$HOME/.cache/flotilla-tools}

# conda_install PREFIX NAME=VERSION... installs the packages that are missing
# from $tools/PREFIX.
conda_install() {
	local prefix=$tools/$1 missing=() verb=install package
	shift
	for package; do
		compgen -G "$prefix/conda-meta/${package/=/-}-*.json" >/dev/null || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	if ! command -v micromamba >/dev/null; then
		echo "micromamba is needed to install ${missing[*]}" >&2
		return 1
	fi
	[ -d "$prefix/conda-meta" ] || verb=create
	micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${missing[@]}"
}

# mirror_provider PREFIX NAME [NAMESPACE] offers an installed provider in
# $tools/mirror, under the names of both public registries. The links are hard
# because OpenTofu does not follow symbolic ones in a mirror.
mirror_provider() {
	local source=$tools/$1/plugins/registry.terraform.io/hashicorp/$2 host file target
	for host in registry.opentofu.org registry.terraform.io; do
		for file in "$source"/*/*/*; do
			target=$tools/mirror/$host/${3:-hashicorp}/$2/${file#"$source"/}
			mkdir -p "$(dirname "$target")"
			[ "$file" -ef "$target" ] || ln -f "$file" "$target"
		done
	done
}
