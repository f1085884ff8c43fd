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

# private_apt FOLDER ARGUMENT...: apt with lists and a cache of its own, which leaves the machine's
# alone and needs no root.
private_apt() {
  mkdir -p "$1"/{lists,archives}/partial
  apt-get -qq -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1" -o Debug::NoLocking=true \
    -o "APT::Sandbox::User=$(id -un)" "${@:2}"
}

# unpack_debs NAME PACKAGE...: unpacks Debian's or Ubuntu's packages into .deps/NAME once, with
# those of their dependencies that this machine lacks.
unpack_debs() {
  local prefix=$deps/$1 archive
  shift
  [[ -f $prefix/.pins && $(<"$prefix/.pins") == "$*" ]] && return
  has apt-get || return
  echo "setup: fetching $*"
  rm -rf "$prefix"
  private_apt "$prefix/apt" update || return
  private_apt "$prefix/apt" install --download-only --reinstall --no-install-recommends "$@" || return
  for archive in "$prefix"/apt/archives/*.deb; do
    dpkg-deb --extract "$archive" "$prefix" || return
  done
  rm -rf "$prefix/apt"
  echo "$*" >"$prefix/.pins"
}
