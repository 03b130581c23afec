#!/usr/bin/env bash
# Unpacks the source of a release from git into FOLDER. Run it at the top of the checkout.
set -euo pipefail

commit=${1:?usage: unpack-release.sh COMMIT FOLDER}
folder=${2:?usage: unpack-release.sh COMMIT FOLDER}

has_commit() {
	git cat-file -e "$commit^{commit}" 2>/dev/null
}

if [[ ! -e .git ]]; then
	echo "Release $commit is built from git, and this folder is not a git clone. Run this target in a clone; \`make test\` needs none." >&2
	exit 1
fi

if ! has_commit; then
	echo "This clone lacks release $commit. Fetching it from origin." >&2
	if ! git fetch --quiet --no-tags origin "$commit" || ! has_commit; then
		echo "Release $commit could not be fetched. Run \`git fetch --unshallow\` with a remote that has it, or use a full clone." >&2
		exit 1
	fi
fi

# The folder gets its name last, so an interrupted run never looks complete.
rm -rf "$folder" "$folder.partial"
mkdir -p "$folder.partial"
git archive "$commit" | tar -x -C "$folder.partial"
mv "$folder.partial" "$folder"
