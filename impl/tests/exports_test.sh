#!/usr/bin/env bash
# exports_test.sh LIBRARY [MODULE...]: the library exports the names in exports.txt and the functions of the C
# header, and a module its one entry.
set -euo pipefail
export LC_ALL=C

exports() {
  "${NM:-nm}" --dynamic --defined-only --demangle "$1" | cut -d ' ' -f 3- | sed 's/\[abi:[a-z0-9]*\]//; s/(.*//' | sort -u
}

public_api() {
  grep -oP '^\w.* \Khetcomm_\w+(?=\()' "$(dirname "$0")/../../api/include/hetcomm/hetcomm.h" | sort - "$(dirname "$0")/exports.txt"
}

diff --unified=0 --label "the public API" --label "$1" <(public_api) <(exports "$1")
for module in "${@:2}"; do
  diff --unified=0 --label "a module" --label "$module" <(echo hetcomm_module) <(exports "$module")
done
