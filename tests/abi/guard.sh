#!/bin/bash
# Compares the library and its C headers with the baseline in this folder.
# Usage: guard.sh LIBRARY ACTION, where ACTION is one of the functions at the end.
set -euo pipefail
export LC_ALL=C

library=$1
here=$(cd "$(dirname "$0")" && pwd)
include=$here/../../include
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "$*" >&2
  exit 1
}

exports() { nm --dynamic --defined-only "$library" | awk '$2 != "A" { print $3 }' | sort; }

dynamic_entries() { readelf --dynamic "$library" | sed -n "s/.*($1).*\[\(.*\)\]/\1/p"; }

preprocess_headers() { cat "$include"/gpumem/*.h | cc -E -P -I"$include/gpumem" "$@" -xc -; }

describe_types() {
  cc -std=c99 -g -shared -fPIC -I"$include" "$here/types.c" -o "$scratch/types.so"
  abidw --no-architecture --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
    --short-locs --type-id-style hash "$scratch/types.so"
}

# One line for each fact that a compiled program relies on. A line may be added, never changed.
list_facts() {
  echo "soname $(dynamic_entries SONAME)"
  exports | sed 's/^/export /'
  describe_types | awk -F"'" '
    /<class-decl/ { type = $2 }
    /<data-member/ { offset = $4 / 8; getline; print "offset", type "." $2, offset }'
  preprocess_headers | grep -oE 'GPUMEM_\w+ = [^,}]*[^,} ]' | sed 's/^/constant /'
  preprocess_headers -dM | sed -n 's/^#define \(GPUMEM_.*[^ ]\) *$/constant \1/p' |
    grep -vE 'VERSION|_H$|GPUMEM_API_FUNCTIONS|GPUMEM_CHECK'
}

lost_facts() { list_facts | sort | comm -13 - "$here/baseline.txt"; }

same_types() {
  describe_types >"$scratch/types.abi"
  abidiff --harmless "$here/baseline.abi" "$scratch/types.abi"
}

# The headers, the exports and the table name the same functions.
functions() {
  preprocess_headers | grep -v 'static inline' | grep -oE '\bgpumem_\w+\(' | tr -d '(' |
    sort -u >"$scratch/declared"
  exports | sed 's/@.*//' | diff "$scratch/declared" - || fail "< only declared, > only exported"
  { echo gpumem_get_api && list_facts | sed -n 's/^offset gpumem_api_t\.\(gpumem_\w*\) .*/\1/p'; } |
    sort | diff "$scratch/declared" - || fail "add these to GPUMEM_API_FUNCTIONS in gpumem/api.h"
}

linkage() {
  local needed
  needed=$(dynamic_entries NEEDED)
  [[ $needed == *libc.so* ]] || fail "cannot read what $library needs"
  if grep -vE '^(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so|ld-linux)' <<<"$needed"; then
    fail "the library may need nothing but the C and C++ runtimes"
  fi
  [[ $(readelf --dynamic "$library") == *NODELETE* ]] || fail "link with -z nodelete"
}

baseline() {
  local advice="if the change only adds, build the target renew_abi_baseline and commit the result"
  list_facts | sort | diff "$here/baseline.txt" - || fail "$advice"
  same_types || fail "$advice"
}

# Shows that the guard can fail, by breaking a copy of the headers in each way that it watches.
notices_breaks() {
  local original=$include
  include=$scratch/include
  break_with() {
    rm -rf "$include"
    cp -r "$original" "$include"
    sed -i "$1" "$include"/gpumem/*.h
  }
  break_with 's/GPUMEM_H2D = 1/GPUMEM_H2D = 9/'
  [[ $(lost_facts) == *GPUMEM_H2D* ]] || fail "a changed constant went unnoticed"
  break_with 's/X(gpumem_h2d)/X(swap)/; s/X(gpumem_d2h)/X(gpumem_h2d)/; s/X(swap)/X(gpumem_d2h)/'
  [[ $(lost_facts) == *gpumem_api_t.gpumem_h2d* ]] || fail "a reordered table went unnoticed"
  break_with 's/size_t keep_bytes/int keep_bytes/'
  [[ $(same_types) == *gpumem_trim* ]] || fail "a changed signature went unnoticed"
  break_with 's/^  size_t live_bytes;/  size_t inserted;\n&/'
  [[ $(lost_facts) == *gpumem_stats_t.live_bytes* ]] || fail "an inserted field went unnoticed"
  # A field at the end is no break: it changes the baseline, but renew must accept it.
  break_with 's/^} gpumem_stats_t;/  size_t appended;\n&/'
  [[ $(same_types) == *appended* ]] || fail "an appended field went unnoticed"
  [[ -z $(lost_facts) ]] || fail "an appended field would be refused"
}

renew() {
  functions
  local lost
  lost=$(lost_facts)
  [ -z "$lost" ] || fail "compiled programs rely on these, so they must stay:"$'\n'"$lost"
  same_types || echo "check that the differences above only add"
  list_facts | sort >"$here/baseline.txt"
  describe_types >"$here/baseline.abi"
}

"$2"
