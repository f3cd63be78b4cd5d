# What the scripts in this folder share. Sourcing it moves to the top of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Tools and results that are worth keeping from one checkout to the next.
kept=${XDG_CACHE_HOME:-$HOME/.cache}/kiln-dev

# With paths relative to the checkout, ccache also serves copies of it, as scripts/check-packages makes.
export CCACHE_BASEDIR=$PWD

has_apt() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

installed() { [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

# Installs those of the named Debian packages that are missing. Other systems are left alone.
need_packages() {
  has_apt || return 0
  local package missing=() as_root=()
  for package in "$@"; do installed "$package" || missing+=("$package"); done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "These packages are missing, and there is no sudo to install them: ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}" >&2
  # CI runs two scripts at once.
  mkdir -p "$kept"
  local alone=(flock "$kept/apt.lock" "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive)
  "${alone[@]}" apt-get update -qq >&2 || echo "Going on with the package lists as they are." >&2
  "${alone[@]}" apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

# The newest LLVM that is installed and recent enough, as CMake chooses it, or else 19.
llvm_version() {
  local version
  for version in {30..20}; do
    if [[ -e /usr/lib/llvm-$version/lib/cmake/llvm/LLVMConfig.cmake ]]; then
      echo "$version"
      return
    fi
  done
  echo 19
}

build_packages=(
  g++ cmake ninja-build ccache "llvm-$(llvm_version)-dev" "lld-$(llvm_version)" libzstd-dev zlib1g-dev
  libsqlite3-dev libxxhash-dev libfmt-dev libdlpack-dev libboost-program-options-dev
  nlohmann-json3-dev libgtest-dev libgmock-dev libicu-dev
  libarchive-dev libbz2-dev liblzma-dev nettle-dev
)

# Without these, the tests of tuning across machines and of exporting for Arm are not run.
test_packages=(libopenmpi-dev openmpi-bin qemu-user)
[[ $(uname -m) == aarch64 ]] || test_packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)

# A Python that can make virtual environments and build extensions.
need_python() {
  python3 -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
    need_packages python3 python3-venv python3-dev
}

# configure FOLDER [PRESET [CMAKE_ARGUMENT...]]: installs what a build needs, and runs CMake.
configure() {
  local log
  need_packages "${build_packages[@]}"
  if ! log=$(cmake --preset "${2:-default}" -B "$1" "${@:3}" 2>&1); then
    echo "$log" >&2
    has_apt || echo "Kiln needs what Debian calls: ${build_packages[*]}" >&2
    exit 1
  fi
}

# build FOLDER [TARGET...]: with no target, builds everything.
build() {
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" -- "${@:2}"
}

# python_packages NAME PACKAGE...: installs them in a kept virtual environment, and prints its path.
# The variable base_python may name its interpreter.
python_packages() {
  local folder=$kept/$1 wanted=${*:2}
  if [[ $(cat "$folder/installed" 2>/dev/null) != "$wanted" || ! -x $folder/bin/python ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3 python3-venv
    echo "Installing with pip, in $folder: $wanted" >&2
    "${base_python:-python3}" -m venv --clear "$folder" >&2 || exit
    "$folder/bin/pip" install --quiet --disable-pip-version-check "${@:2}" >&2 || exit
    echo "$wanted" >"$folder/installed"
  fi
  echo "$folder"
}

peer_packages=("nvidia-cutlass==4.2.0.0" "triton==3.9.0")

# Installs CUTLASS and Triton, and prints the path of their environment.
peer_compilers() { python_packages oracles --no-deps --no-compile "${peer_packages[@]}"; }

# The release of NVIDIA's wheels, for a machine with no CUDA toolkit.
cuda_wheels=13.0.88

# has_nvrtc FOLDER: whether that build finds NVRTC. The simulated GPU stands in for the driver.
has_nvrtc() {
  [[ $(KILN_BUILD=$1 scripts/simulate "$1/bin/kiln" devices --json) != *'"error"'* ]]
}

# need_nvrtc FOLDER: installs NVIDIA's wheel if there is no other NVRTC, and points Kiln at it.
need_nvrtc() {
  has_nvrtc "$1" && return
  local folder
  folder=$(python_packages nvrtc "nvidia-cuda-nvrtc==$cuda_wheels") || return
  KILN_NVRTC=$(find "$folder" -name libnvrtc.so.13 -print -quit)
  export KILN_NVRTC
  has_nvrtc "$1"
}

# run_tests FOLDER [CTEST_ARGUMENT...]: only outside CI may the tests that need NVRTC be left out.
run_tests() {
  local ctest=(ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel "$(nproc)")
  if need_nvrtc "$1"; then
    "${ctest[@]}" "${@:2}"
    return
  fi
  if [[ -n ${CI:-} ]]; then
    echo "NVRTC is missing and could not be installed, and CI skips no test." >&2
    return 1
  fi
  local status=0
  "${ctest[@]}" --label-exclude nvrtc "${@:2}" || status=$?
  {
    printf '\nWARNING: NVRTC IS MISSING AND COULD NOT BE INSTALLED. THESE TESTS WERE SKIPPED:\n'
    ctest --test-dir "$1" --show-only --label-regex nvrtc --fixture-exclude-any '.*' | grep 'Test *#'
  } >&2
  return $status
}
