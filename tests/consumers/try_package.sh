#!/bin/bash
# Uses gpumem as a stranger would, in a scratch folder outside the checkout.
# Usage: try_package.sh BUILD_DIR WAY [ARGUMENT...], where WAY is one of the functions below.
set -euo pipefail

build=$1
source_dir=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$source_dir/tests/consumers/." "$scratch"
cd "$scratch"

fail() {
  echo "$*" >&2
  exit 1
}

# Installs, and then moves the tree, so that every test also shows that it can be moved.
install_and_move() {
  cmake --install "$build" --component gpumem --prefix "$scratch/first" >/dev/null
  mv first prefix
  if grep -rIil -e cudart -e CUDAToolkit -e "$build" -e "$source_dir" -e "$scratch/first" \
    --include='*.cmake' --include='*.pc' prefix; then
    fail "these installed files name CUDA or an absolute path"
  fi
}

# build_consumer PROJECT PREFIX [CMAKE_OPTION...]
build_consumer() {
  cmake -S "$1" -B "$1/build" -DCMAKE_PREFIX_PATH="$2" "${@:3}"
  cmake --build "$1/build"
}

# run_consumer PROJECT PREFIX
run_consumer() {
  build_consumer "$1" "$2" -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON --no-warn-unused-cli
  GPUMEM_LIBRARY=$(find "$2" -name libgpumem.so.1) "$1/build/consumer"
}

find_package() {
  install_and_move
  run_consumer "$1" "$scratch/prefix"
}

# with_cuda NVCC LAUNCHER
with_cuda() {
  install_and_move
  build_consumer cuda "$scratch/prefix" -DCMAKE_CUDA_COMPILER="$1"
  "$2" cuda/build/consumer
}

installed_command() {
  install_and_move
  prefix/bin/gpumem info
  ldd prefix/bin/gpumem | grep -F "$scratch/prefix/" || fail "it uses another libgpumem"
}

pkg_config() {
  install_and_move
  export PKG_CONFIG_PATH
  PKG_CONFIG_PATH=$(find "$scratch/prefix" -name pkgconfig)
  read -ra flags <<<"$(pkg-config --cflags --libs gpumem)"
  flags+=("-Wl,-rpath,$(pkg-config --variable=libdir gpumem)")
  cc -std=c99 c99/main.c "${flags[@]}" -ldl -o c_consumer
  c++ -std=c++17 cpp/main.cpp "${flags[@]}" -o cpp_consumer
  ./c_consumer
  ./cpp_consumer
}

tarball() {
  cpack --config "$build/CPackConfig.cmake" -G TGZ -B packages
  mkdir unpacked
  tar -xzf packages/gpumem-*.tar.gz -C unpacked --strip-components=1
  run_consumer c99 "$scratch/unpacked"
}

deb() {
  cpack --config "$build/CPackConfig.cmake" -G DEB -B packages
  local needs
  needs=$(dpkg-deb --field packages/gpumem_*.deb Depends)
  [[ $needs == *libc6* && $needs != *cuda* && $needs != *nvidia* ]] || fail "Depends: $needs"
  dpkg-deb --extract packages/gpumem_*.deb unpacked
  run_consumer c99 "$scratch/unpacked/usr"
}

# fetch_content NVCC: builds the library from a git URL. The repository is a snapshot of the working
# tree, so that uncommitted changes are tested too.
fetch_content() {
  mkdir repository
  cp -r "$source_dir"/{CMakeLists.txt,include,src} repository
  git -C repository init --quiet --initial-branch=main
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@example.invalid commit --quiet -m Snapshot
  # One architecture and no optimisation keep the build short.
  cmake -S fetch -B fetch/build -DREPOSITORY="file://$scratch/repository" \
    -DCMAKE_CUDA_COMPILER="$1" -DCMAKE_CUDA_ARCHITECTURES=90
  cmake --build fetch/build --target consumer --parallel "$(nproc)"
  fetch/build/consumer
}

oldest_cuda() {
  if [ -z "${GPUMEM_TEST_OLDEST_NVCC:-}" ]; then
    echo "skipped: set GPUMEM_TEST_OLDEST_NVCC to the nvcc of CUDA 12.6"
    exit 77
  fi
  fetch_content "$GPUMEM_TEST_OLDEST_NVCC"
}

"${@:2}"
