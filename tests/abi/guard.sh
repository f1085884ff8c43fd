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
    grep -vE 'VERSION|_H$|GPUMEM_API_FUNCTIONS|GPUMEM_CHECK|GPUMEM_EXPORT'
}

lost_facts() { list_facts | sort | comm -13 - "$here/baseline.txt"; }

# Every change to a type of the baseline, except fields added beyond the old end of a struct that
# starts with struct_size. A field in old padding is a break: old programs leave anything there.
# A type's id is a hash of its name, so the ids in the table's fields stand for the signatures.
broken_types() {
  describe_types | awk -F"'" '
    { is_baseline = NR == FNR }
    function compare(name, id) {
      if (is_baseline) old_id[name] = id
      else if (name in old_id && old_id[name] != id) print name, "has another type"
    }
    /<typedef-decl/ { compare($2, $4) }
    /<class-decl.*size-in-bits/ {
      type = $2
      if (is_baseline) old_bits[type] = $4
      else if (type in old_bits && $4 != old_bits[type] && !(type in may_grow))
        print type, "has another size, and no struct_size"
    }
    /<data-member/ {
      offset = $4
      getline
      field = type "." $2
      if (is_baseline && offset == 0 && $2 == "struct_size") may_grow[type]
      if (!is_baseline && !(field in old_id) && type in old_bits && offset < old_bits[type])
        print field, "lies within the old struct"
      compare(field, $4)
    }' "$here/baseline.abi" -
}

breaks() { lost_facts && broken_types; }

same_types() {
  describe_types >"$scratch/types.abi"
  abidiff --harmless "$here/baseline.abi" "$scratch/types.abi"
}

# The headers, the exports and the table name the same functions.
functions() {
  preprocess_headers | grep -v 'static inline' | grep -oE '\bgpumem_\w+\(' | tr -d '(' |
    grep -vE '_library$|_find_function$' |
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

renew() {
  functions
  local broken
  broken=$(breaks)
  [ -z "$broken" ] || fail "compiled programs rely on these, so they must stay:"$'\n'"$broken"
  same_types || echo "the differences above only add"
  list_facts | sort >"$here/baseline.txt"
  describe_types >"$here/baseline.abi"
}

# Shows that the guard can fail, by running a copy of it on headers with each kind of change.
notices_breaks() {
  local copy=$scratch/copy output
  guard() { output=$("$copy/tests/abi/guard.sh" "$library" "$1" 2>&1); }
  edit() { sed -i "$1" "$copy"/include/gpumem/*.h; }
  start_with() {
    rm -rf "$copy"
    mkdir -p "$copy/tests"
    cp -r "$include" "$copy/include"
    cp -r "$here" "$copy/tests/abi"
    edit "$1"
  }
  # refuses WORDS: the check must fail, and renewing must refuse with those words.
  refuses() {
    if guard baseline; then fail "a change to $1 went unnoticed"; fi
    if guard renew; then fail "a change to $1 was renewed"; fi
    [[ $output == *"$1"* ]] || fail "the refusal does not say '$1': $output"
  }
  append() { echo "s/^} $1;/  $2;\\n&/"; }

  start_with 's/GPUMEM_H2D = 1/GPUMEM_H2D = 9/'
  refuses "constant GPUMEM_H2D"
  start_with 's/X(gpumem_h2d)/X(swap)/; s/X(gpumem_d2h)/X(gpumem_h2d)/; s/X(swap)/X(gpumem_d2h)/'
  refuses "offset gpumem_api_t.gpumem_h2d"
  start_with 's/size_t keep_bytes/int keep_bytes/'
  refuses "gpumem_api_t.gpumem_trim has another type"
  start_with 's/^  size_t live_bytes;/  size_t inserted;\n&/'
  refuses "offset gpumem_stats_t.live_bytes"
  start_with 's/^  size_t live_bytes;/  double live_bytes;/'
  refuses "gpumem_stats_t.live_bytes has another type"
  start_with "$(append gpumem_copy_t 'size_t appended')"
  refuses "gpumem_copy_t has another size"

  # Appended fields are no break. They need a renewal, and are guarded from then on.
  start_with "$(append gpumem_stats_t 'size_t first;\n  int second')"
  if guard baseline; then fail "appended fields went unnoticed"; fi
  guard renew && guard baseline || fail "appended fields were refused: $output"
  edit "$(append gpumem_stats_t 'int in_padding')"
  refuses "gpumem_stats_t.in_padding lies within"
}

"$2"
