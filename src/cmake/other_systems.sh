# The set-up script's goals that build for another system than this one. To be sourced by it.

# The oldest C library that the packages are to run on: that of RHEL 8.
glibc=2.28

# use_conda_compilers ARCHITECTURE: sets `compilers` to CMake's options, and `sysroot`.
use_conda_compilers() {
  local platform=linux-${1/x86_64/64} prefix=$deps/gcc-$1
  fetch "gcc-$1" "gxx_impl_$platform=14.3" "sysroot_$platform=$glibc" ||
    die "install micromamba, to have a compiler for glibc $glibc fetched"
  # conda's compilers would write their own folder into every binary, as a place for libraries.
  sed -i "s|-rpath $prefix/lib||" "$prefix"/lib/gcc/*/*/specs
  sysroot=$prefix/$1-conda-linux-gnu/sysroot
  # Programs are run in the sysroot too, which lacks the compiler's own libraries.
  cp "$prefix"/lib/gcc/*/*/{libgcc_s.so.1,libstdc++.so.6} "$sysroot/lib64"
  compilers=("-DCMAKE_C_COMPILER=$prefix/bin/$1-conda-linux-gnu-gcc"
    "-DCMAKE_CXX_COMPILER=$prefix/bin/$1-conda-linux-gnu-g++" -DGPUMEM_STATIC_RUNTIME=ON)
}

# from_debian_13 FOLDER APT_ARGUMENT...: downloads into FOLDER, whichever release this machine has.
from_debian_13() (
  local apt=(private_apt "$1/apt" -o "Dir::Etc::SourceList=$1/list" -o Dir::Etc::SourceParts=-)
  mkdir -p "$1" && cd "$1" &&
    printf '%s http://deb.debian.org/debian trixie main\n' deb deb-src >list &&
    "${apt[@]}" update && "${apt[@]}" "${@:2}" && rm -rf apt
)

# A cross build compiles Catch2 itself.
fetch_catch2_source() {
  local folder=$deps/catch2-source
  catch2_source=-DGPUMEM_CATCH2_SOURCE=$folder/extras
  [[ -d $folder/extras ]] && return
  echo "setup: fetching Catch2's source"
  from_debian_13 "$folder" source --download-only catch2 &&
    tar -C "$folder" -xf "$folder"/catch2_*.orig.tar.* --strip-components=1 --wildcards '*/extras' ||
    die "cannot fetch Catch2's source, which takes apt and Debian's keyring"
}

# Before version 8, qemu keeps a record of every page that was ever reserved, and runs out of memory.
fetch_qemu() {
  local folder=$deps/qemu-user
  qemu=$folder/usr/bin/qemu-aarch64
  [[ -x $qemu ]] && return
  echo "setup: fetching qemu"
  from_debian_13 "$folder" download qemu-user && dpkg-deb --extract "$folder"/qemu-user_*.deb "$folder" ||
    die "cannot fetch qemu, which takes apt and Debian's keyring"
}

make_packages() {
  build=${BUILD_DIR:-$root/build-package}
  use_conda_compilers "$(uname -m)"
  build_gpumem "${compilers[@]}" "-DCPACK_DEBIAN_PACKAGE_DEPENDS=libc6 (>= $glibc), libgcc-s1 | libgcc1"
  # That C library's own loader refuses a program that needs anything newer.
  GPUMEM_BACKEND=host LD_PRELOAD=$build/libgpumem_torch.so \
    "$sysroot"/lib64/ld-$glibc.so --library-path "$sysroot/lib64" "$build/gpumem" info >/dev/null
  cpack --config "$build/CPackConfig.cmake" -B "$build/packages"
}

test_for_arm() {
  build=${BUILD_DIR:-$root/build-arm}
  use_conda_compilers aarch64
  fetch_catch2_source
  fetch_qemu
  build_gpumem "${compilers[@]}" "$catch2_source" -DGPUMEM_BUILD_TESTS=ON -DCMAKE_SYSTEM_NAME=Linux \
    -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    "-DCMAKE_CROSSCOMPILING_EMULATOR=$qemu;-L;$sysroot"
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
