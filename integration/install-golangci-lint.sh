#!/usr/bin/env bash
# Makes PREFIX/bin/golangci-lint that version: conda-forge's build if it can be had, since compiling one takes minutes.
set -euo pipefail

version=${1:?usage: install-golangci-lint.sh VERSION PREFIX}
prefix=${2:?usage: install-golangci-lint.sh VERSION PREFIX}

rm -rf "$prefix"
if command -v micromamba >/dev/null; then
	if micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "golangci-lint==$version"; then
		exit 0
	fi
	echo "golangci-lint $version could not be fetched from conda-forge. Compiling it." >&2
fi
GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
