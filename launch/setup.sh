# shellcheck shell=bash
# Sourced by launch/run, tests/run, tests/gpu/bundle and .ci/lint: installs missing packages, and builds.
# Nothing here writes to stdout or reads stdin, which belong to the program that is run next.

root=$(cd -P -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build

# shellcheck disable=SC2034  # The scripts that source this one use it.
product_packages=(
  g++ cmake ninja-build ccache pkg-config ca-certificates openmpi-bin libopenmpi-dev libhwloc-dev
  libzmq3-dev libcereal-dev libspdlog-dev libfmt-dev libhwy-dev libpcre2-dev libutf8proc-dev
  libcurl4-openssl-dev libssl-dev nlohmann-json3-dev libcli11-dev
)
# shellcheck disable=SC2034
test_packages=("${product_packages[@]}" libgtest-dev libgmock-dev libboost-context-dev python3-venv)

# exclusively COMMAND...: runs it while no other script sets up this checkout.
exclusively() {
  [[ -d $build ]] || mkdir -p "$build"
  {
    flock -n 9 || { echo "Waiting for another build in $build"; flock 9; }
    "$@" 9>&-
  } 9>>"$build/.lock" </dev/null >&2
}

# install_packages SET PACKAGE...: asks dpkg only if something has changed since SET was last complete.
install_packages() {
  local stamp=$build/.packages-$1 database=/var/lib/dpkg/status
  shift
  # Without dpkg, the packages are the user's to install, and CMake names what is missing.
  [[ -e $database ]] || return 0
  [[ $stamp -nt $database && $stamp -nt ${BASH_SOURCE[0]} && $stamp -nt $0 ]] && return 0

  local installed package missing=()
  installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  if ((${#missing[@]} > 0)); then
    echo "Installing ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
    if ((EUID != 0)); then
      command -v sudo >/dev/null || { echo "That needs root or sudo."; return 1; }
      apt=(sudo "${apt[@]}")
    fi
    # One broken source fails the update, though the others may have all that we need.
    "${apt[@]}" update || true
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
  fi
  touch "$stamp"
}

# One job a core, as far as memory allows 1.5 GiB for each.
compile_jobs() {
  local name value kibibytes=0 limit=max cores jobs
  while read -r name value _; do
    [[ $name == MemAvailable: ]] && kibibytes=$value
  done </proc/meminfo
  [[ -r /sys/fs/cgroup/memory.max ]] && read -r limit </sys/fs/cgroup/memory.max
  [[ $limit != max ]] && ((limit / 1024 < kibibytes)) && kibibytes=$((limit / 1024))
  # nproc obeys OMP_NUM_THREADS, which is not meant for compilers.
  cores=$(OMP_NUM_THREADS='' nproc)
  jobs=$((kibibytes / 1572864))
  echo $((jobs < 1 ? 1 : jobs < cores ? jobs : cores))
}

# is_configured FOLDER
is_configured() {
  [[ -e $1/build.ninja || -e $1/Makefile ]] && grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$1/CMakeCache.txt"
}

# configure FOLDER OPTION...
configure() {
  local folder=$1 generator=()
  shift
  if ! is_configured "$folder"; then
    # What a failed attempt or a moved checkout has left would be refused.
    rm -rf "$folder/CMakeCache.txt" "$folder/CMakeFiles"
    generator=(-G Ninja)
  fi
  cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@"
}

# has_cuda FOLDER: whether that build found nvcc and NCCL, and was allowed to use them.
has_cuda() {
  grep -qs shardwise-cuda "$1/build.ninja" "$1/Makefile"
}

# The architectures of this machine's GPUs, such as "75;86". Empty if nvidia-smi cannot tell.
local_gpus() {
  { nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null || true; } |
    sed -n 's/^\([0-9]\+\)\.\([0-9]\)$/\1\2/p' | sort -nu | paste -sd ';'
}

# compile FOLDER TARGET...: silent when there is nothing to do.
compile() {
  local folder=$1
  shift
  cmake --build "$folder" --parallel "$(compile_jobs)" --target "$@" |
    sed --unbuffered -e '/Re-checking globbed directories/d' -e '/^ninja: no work to do/d'
}

# Makes build/venv hold the packages of tests/requirements.txt.
prepare_python() {
  local requirements=$root/tests/requirements.txt
  cmp -s "$requirements" "$build/venv/requirements.txt" && "$build/venv/bin/python" -c '' && return 0
  python3 -m venv --clear "$build/venv"
  "$build/venv/bin/python" -m pip install --quiet --requirement "$requirements"
  cp "$requirements" "$build/venv/requirements.txt"
}

# Configures build/ as the tests and the linters need it.
configure_tests() {
  prepare_python
  # CuTe's headers, against which the emulator's layouts are checked. The package's own Python is not used.
  [[ -e $build/venv/.cutlass ]] || {
    "$build/venv/bin/python" -m pip install --quiet --no-deps nvidia-cutlass==4.2.0.0 && touch "$build/venv/.cutlass"
  }
  local gpus
  gpus=$(local_gpus)
  # The kernels are kept free of spills on these two. On other GPUs a spill is only slow.
  local options=(-DSHARDWISE_GPUS="75;90" -DSHARDWISE_REFUSE_SPILLS=ON)
  [[ -z $gpus ]] || options=(-DSHARDWISE_GPUS="75;90;$gpus" -DSHARDWISE_REFUSE_SPILLS=OFF)
  configure "$build" -DSHARDWISE_TESTS=ON -DSHARDWISE_CUDA="${SHARDWISE_CUDA:-ON}" "${options[@]}"
}
