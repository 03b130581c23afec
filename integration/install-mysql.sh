#!/usr/bin/env bash
# Makes PREFIX the prefix of conda-forge's MySQL server and client.
set -euo pipefail

version=${1:?usage: install-mysql.sh VERSION PREFIX}
prefix=${2:?usage: install-mysql.sh VERSION PREFIX}
if ! command -v micromamba >/dev/null; then
	echo "micromamba is missing. Put it on PATH, so that conda-forge's MySQL can be fetched." >&2
	exit 1
fi
rm -rf "$prefix"
# An interrupted download must not look complete.
trap 'rm -rf "$prefix"' EXIT
micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "mysql-server=$version" "mysql-client=$version"
trap - EXIT
