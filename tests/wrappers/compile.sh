#!/bin/bash
# Checks on how the C++ headers compile. Usage: compile.sh CHECK COMPILER [ARGUMENT...]
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
include=$here/../../include
compiler=$2
warnings=(-Wall -Wextra -Wshadow -Wconversion -Wsign-conversion -Werror)

fail() {
  echo "$*" >&2
  exit 1
}

parse() { "$compiler" -std=c++17 -fsyntax-only -I"$include" "$@"; }

# host_compiler CUDA_INCLUDE_DIR
host_compiler() {
  local strict=("${warnings[@]}" -pedantic -Wold-style-cast -Wnon-virtual-dtor)
  for standard in c++11 c++14 c++17 c++20 c++2b; do
    parse "${strict[@]}" -std=$standard "$here/every_template.cpp"
  done
  parse "${strict[@]}" -DGPUMEM_DLOPEN -fno-rtti "$here/every_template.cpp"
  parse "${strict[@]}" -DOTHERS_MACROS "$here/every_template.cpp"
  for order in CUDA_BEFORE CUDA_AFTER; do
    parse "${strict[@]}" -D$order -isystem "$1" "$here/every_template.cpp"
  done
}

nvcc() {
  local for_host
  for_host=$(IFS=, && echo "${warnings[*]}")
  for standard in c++11 c++17 c++20; do
    command "$compiler" -std=$standard -x cu -arch=sm_90 -I"$include" -Werror all-warnings \
      -Xcompiler "$for_host" -c "$here/every_template.cpp" -o /dev/null
  done
}

headers_stand_alone() {
  for header in "$include"/gpumem/cpp/*.hpp; do parse -std=c++11 -xc++ "$header"; done
}

misuse() {
  parse "$here/misuse.cpp"
  while read -r mistake words; do
    for standard in c++11 c++17; do
      if message=$(parse -std=$standard "-D$mistake" "$here/misuse.cpp" 2>&1); then fail "$mistake compiles"; fi
      [[ $message == *"$words"* ]] || fail "$mistake does not say '$words': $message"
      (($(grep -c 'error:' <<<"$message") == 1)) || fail "$mistake gives several errors: $message"
    done
  done <<'LIST'
STRING_ELEMENT specialise gpumem::is_element
ZERO_AS_STREAM stream_view
BRACES_AS_VALUE no matching
NUMBER_FOR_OBJECT stream_view
HOST_READS_DEVICE the host cannot touch device memory
SWAPPED_OFFSETS host_offset
DEVICE_ALLOCATOR use gpumem::vector
LIST
}

no_exceptions() {
  if message=$(parse -fno-exceptions -xc++ "$include/gpumem/gpumem.hpp" 2>&1); then fail "it compiles"; fi
  [[ $message == *"use gpumem/gpumem.h"* ]] || fail "it does not name the C header: $message"
  (($(grep -c 'error:' <<<"$message") == 1)) || fail "it gives several errors: $message"
}

# A function that returns a struct which may grow must not bind across releases.
private_structs() {
  local module
  module=$(mktemp)
  "$compiler" -std=c++17 -shared -fPIC -I"$include" "$here/every_template.cpp" -o "$module"
  local symbols
  symbols=$(nm --demangle "$module" | grep -E 'gpumem::(stats|detail::(request_for|pointer_info|block_around))[<(]')
  rm "$module"
  if grep ' [TW] ' <<<"$symbols"; then fail "these are exported"; fi
}

# How much code the compiler must read for the given headers, not counting white space.
preprocessed_bytes() {
  printf '#include <%s>\n' "$@" | "$compiler" -std=c++17 -E -P -I"$include" -xc++ - |
    tr -d '[:space:]' | wc -c
}

# The limit leaves the wrappers room to grow, but not to include <regex> or <filesystem>.
include_cost() {
  local ours standard
  ours=$(preprocessed_bytes gpumem/gpumem.hpp)
  standard=$(preprocessed_bytes memory vector string stdexcept)
  echo "gpumem.hpp: $ours bytes; memory, vector, string and stdexcept: $standard bytes"
  ((2 * ours <= 3 * standard)) || fail "that is more than one and a half times as much"
}

"$1" "${@:3}"
