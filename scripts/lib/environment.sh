# shellcheck shell=bash
# Sourced by the scripts: installs environments into .env/ and builds the project.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

micromamba_url=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-64
micromamba_sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

warn() {
  printf 'warning: %s\n' "$*" >&2
}

# download URL FILE
download() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --retry 3 --output "$2" "$1"
  elif command -v wget >/dev/null; then
    wget --quiet --output-document "$2" "$1"
  else
    fail "downloading $1 needs curl or wget"
  fi
}

# Prints the path of micromamba, mamba or conda, fetching micromamba when PATH has none.
package_manager() {
  local name own=$root/.env/micromamba
  for name in micromamba mamba conda; do
    command -v "$name" && return
  done
  if [[ ! -x $own ]]; then
    echo "Fetching micromamba" >&2
    mkdir -p "$root/.env"
    download "$micromamba_url" "$own.part" ||
      fail "could not download $micromamba_url; put micromamba, mamba or conda on PATH"
    if [[ $(sha256sum <"$own.part") != "$micromamba_sha256 "* ]]; then
      rm -f "$own.part"
      fail "the download of $micromamba_url has the wrong checksum"
    fi
    chmod +x "$own.part"
    mv "$own.part" "$own"
  fi
  echo "$own"
}

# stamp NAME FILE...
# It holds the folder's path, because an environment cannot be moved.
stamp() {
  echo "$root/.env/$1 $(cat "${@:2}" | sha256sum)"
}

# is_installed NAME FILE...
is_installed() {
  [[ -f $root/.env/$1/.installed && $(<"$root/.env/$1/.installed") == "$(stamp "$@")" ]]
}

# install_environment NAME SPEC [PIP_REQUIREMENTS [PIP_WITHOUT_REQUIREMENTS]]
# Makes .env/NAME match the given files. The stamp is written last, so that an interrupted install
# is redone.
install_environment() {
  is_installed "$@" && return
  local prefix=$root/.env/$1 wanted manager
  wanted=$(stamp "$@")
  shift
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "the pinned environment is for x86-64 Linux"
  manager=$(package_manager) || exit 1
  echo "Installing ${1#"$root"/} into ${prefix#"$root"/}" >&2
  rm -rf "$prefix"
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
    "$manager" env create --quiet --prefix "$prefix" --file "$1" >&2
  if [[ $# -gt 1 ]]; then
    local pip=("$prefix/bin/python" -m pip install --quiet --root-user-action ignore)
    "${pip[@]}" -r "$2" >&2
    [[ $# -lt 3 ]] || "${pip[@]}" --no-deps -r "$3" >&2
  fi
  echo "$wanted" >"$prefix/.installed"
}

# install_variant VARIANT [PIP_REQUIREMENTS]
# environment.yml, with the compiler and LibTorch of scripts/environments/VARIANT.yml. A number at
# the end is no part of the folders' name, so cuda12 takes the place of cuda.
install_variant() {
  local variant=$1 name=${1%%[0-9]*}
  local spec=$root/.env/$name.yml
  shift
  mkdir -p "$root/.env"
  grep -hvE '^ *(#|- (gxx_linux-64|libtorch)=)' "$root/environment.yml" >"$spec"
  grep -v '^ *#' "$root/scripts/environments/$variant.yml" >>"$spec"
  # CMake remembers the toolkit, and installed headers may be older than the objects.
  is_installed "$name" "$spec" "$@" || rm -rf "$root/build/$name"
  # The solver would otherwise refuse CUDA packages on a machine with no driver.
  CONDA_OVERRIDE_CUDA=13.0 install_environment "$name" "$spec" "$@"
}

# least_on_cards FIELD
# Prints the lowest value that nvidia-smi gives for any card, or nothing if it gives no number.
least_on_cards() {
  { nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null || true; } |
    sed -nE 's/^ *([0-9]+\.[0-9]+).*/\1/p' | sort --version-sort | sed -n 1p
}

# Sets `cuda` to 13, to 12, or to 0 for none, by ONMT_CUDA or else by the driver and the cards.
choose_cuda() {
  local asked=${ONMT_CUDA:-auto} driver capability newest=13 reason
  [[ ${ONMT_CUDA:-} =~ ^(0|1|12|13)?$ ]] ||
    fail "ONMT_CUDA is '$ONMT_CUDA', but must be 0, 1, 12 or 13"
  cuda=0
  [[ $asked != 0 ]] || return 0

  # Two queries, because old drivers refuse any query that names compute_cap.
  driver=$(least_on_cards driver_version)
  capability=$(least_on_cards compute_cap)
  if [[ -z $driver ]]; then
    if [[ $asked == auto ]]; then
      ! command -v nvidia-smi >/dev/null ||
        warn "nvidia-smi finds no working card, so this build is for the CPU." \
          "Set ONMT_CUDA=1 to build with CUDA all the same, or ONMT_CUDA=0 to hide this warning."
      return 0
    fi
  elif ((${driver%.*} < 525)); then
    newest=0 reason="driver $driver is too old: CUDA 12 needs 525, and CUDA 13 needs 580"
  elif ((${driver%.*} < 580)); then
    newest=12 reason="driver $driver is too old: CUDA 13 needs 580"
  fi
  if [[ $newest != 0 && -n $capability ]] && ((${capability/./} < 75)); then
    newest=12 reason="CUDA 13 needs compute capability 7.5"
    warn "a card has compute capability $capability, and the toolkit's kernels need 7.5." \
      "On that card the commands use LibTorch's stock operators, which need CUDA 12."
  fi

  case $asked in
    auto) cuda=$newest ;;
    1) cuda=$((newest == 13 ? 13 : 12)) ;;
    *) cuda=$asked ;;
  esac
  if ((cuda == 0)); then
    warn "$reason. This build is for the CPU; update the driver to use the GPU."
  elif ((cuda > newest)); then
    warn "$reason. This build for CUDA $cuda will not run on every card of this machine."
  fi
}

# Sets `cuda`, `preset`, and the folders `environment` and `built`.
choose_build() {
  choose_cuda
  if [[ $cuda == 0 ]]; then
    preset=release environment=$root/.env/build built=$root/build
  else
    preset=cuda environment=$root/.env/cuda built=$root/build/cuda
  fi
}

# Installs the environment of the chosen build.
install_build() {
  case $cuda in
    0) install_environment build "$root/environment.yml" ;;
    12) install_variant cuda12 ;;
    13) install_variant cuda ;;
  esac
}

# compile TARGET
compile() {
  local cmake=$environment/bin/cmake
  (
    cd "$root" || exit
    "$cmake" --preset "$preset" --log-level=WARNING >/dev/null &&
      CCACHE_BASEDIR=$root "$cmake" --build "$built" --parallel "$(nproc)" --target "$1" >&2
  )
}

# build TARGET
build() {
  choose_build
  install_build
  compile "$1"
}

install_wheel() {
  install_variant wheel "$root/scripts/environments/wheel.txt"
}

install_peers() {
  local specs=$root/scripts/environments
  install_environment peers "$specs/peers.yml" "$specs/peers.txt" "$specs/peers-alone.txt"
}
