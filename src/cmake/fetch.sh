# Fetches packages from conda-forge into .deps. To be sourced by bash.

deps=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)/.deps

has() { command -v "$1" >/dev/null; }

# fetch NAME PACKAGE...: makes .deps/NAME once. Fails if nothing can fetch it.
fetch() {
  local prefix=$deps/$1 tool
  shift
  [[ -f $prefix/.pins && $(<"$prefix/.pins") == "$*" ]] && return
  for tool in micromamba mamba conda; do
    has $tool || continue
    echo "setup: fetching $*"
    rm -rf "$prefix"
    $tool create --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" "$@" ||
      return
    echo "$*" >"$prefix/.pins"
    return
  done
  return 1
}
