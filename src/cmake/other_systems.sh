# The set-up script's goals that build for another system than this one. To be sourced by it.

# The oldest C library that the packages are to run on: that of RHEL 8.
glibc=2.28

# use_conda_compilers ARCHITECTURE: sets `compilers` to CMake's options, `sysroot`, and `runtime`
# to the folder of the compiler's own libraries.
use_conda_compilers() {
  local platform=linux-${1/x86_64/64} prefix=$deps/gcc-$1
  fetch "gcc-$1" "gxx_impl_$platform=14.3" "sysroot_$platform=$glibc" ||
    die "install micromamba, to have a compiler for glibc $glibc fetched"
  # conda's compilers would write their own folder into every binary, as a place for libraries.
  sed -i "s|-rpath $prefix/lib||" "$prefix"/lib/gcc/*/*/specs
  sysroot=$prefix/$1-conda-linux-gnu/sysroot
  runtime=$(echo "$prefix"/lib/gcc/*/*/)
  compilers=("-DCMAKE_C_COMPILER=$prefix/bin/$1-conda-linux-gnu-gcc"
    "-DCMAKE_CXX_COMPILER=$prefix/bin/$1-conda-linux-gnu-g++" -DGPUMEM_STATIC_RUNTIME=ON)
}

# A cross build compiles Catch2 itself. Debian 13 has the source of its third version.
fetch_catch2_source() {
  local folder=$deps/catch2-source
  local apt=(private_apt "$folder/apt" -o "Dir::Etc::SourceList=$folder/list" -o Dir::Etc::SourceParts=-)
  catch2_source=-DGPUMEM_CATCH2_SOURCE=$folder/extras
  [[ -d $folder/extras ]] && return
  echo "setup: fetching Catch2's source"
  mkdir -p "$folder"
  echo "deb-src http://deb.debian.org/debian trixie main" >"$folder/list"
  (cd "$folder" && "${apt[@]}" update && "${apt[@]}" source --download-only catch2 &&
    tar -xf catch2_*.orig.tar.* --strip-components=1 --wildcards '*/extras') ||
    die "cannot fetch Catch2's source, which takes apt and Debian's keyring"
  rm -rf "$folder/apt"
}

make_packages() {
  build=${BUILD_DIR:-$root/build-package}
  use_conda_compilers "$(uname -m)"
  build_gpumem "${compilers[@]}" "-DCPACK_DEBIAN_PACKAGE_DEPENDS=libc6 (>= $glibc), libgcc-s1 | libgcc1"
  # That C library's own loader refuses a program that needs anything newer.
  GPUMEM_BACKEND=host LD_PRELOAD=$build/libgpumem_torch.so \
    "$sysroot"/lib64/ld-$glibc.so --library-path "$sysroot/lib64:$runtime" "$build/gpumem" info >/dev/null
  cpack --config "$build/CPackConfig.cmake" -B "$build/packages"
}

test_for_arm() {
  build=${BUILD_DIR:-$root/build-arm}
  use_conda_compilers aarch64
  fetch_catch2_source
  unpack_debs qemu qemu-user-static || die "cannot fetch qemu-user-static, which takes apt"
  build_gpumem "${compilers[@]}" "$catch2_source" -DGPUMEM_BUILD_TESTS=ON -DCMAKE_SYSTEM_NAME=Linux \
    -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    "-DCMAKE_CROSSCOMPILING_EMULATOR=$deps/qemu/usr/bin/qemu-aarch64-static;-L;$sysroot;-E;LD_LIBRARY_PATH=$runtime"
  ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel 2 "$@"
}

test_for_windows() {
  build=${BUILD_DIR:-$root/build-windows}
  local mingw=x86_64-w64-mingw32
  # They find their own files only where Debian has put them, so they cannot go into .deps.
  if ! has $mingw-g++-posix || ! has wine; then
    local install=(apt-get install -y -qq --no-install-recommends g++-mingw-w64-x86-64-posix wine wine64)
    ((EUID == 0)) || die "as root, run: ${install[*]}"
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive "${install[@]}" >/dev/null
  fi
  fetch_catch2_source
  export WINEPREFIX=$deps/wine WINEDEBUG=-all
  build_gpumem "$catch2_source" -DGPUMEM_BUILD_TESTS=ON -DCMAKE_SYSTEM_NAME=Windows \
    -DCMAKE_SYSTEM_PROCESSOR=x86_64 -DCMAKE_C_COMPILER=$mingw-gcc-posix \
    -DCMAKE_CXX_COMPILER=$mingw-g++-posix -DCMAKE_CROSSCOMPILING_EMULATOR=wine
  cpack --config "$build/CPackConfig.cmake" -B "$build/packages"
  # Wine's services would otherwise start within the first test, and keep its output open.
  mkdir -p "$WINEPREFIX"
  trap 'wineserver --kill' EXIT
  { wineserver --persistent && wine wineboot --init; } >/dev/null 2>&1 </dev/null
  ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel 2 "$@"
}
