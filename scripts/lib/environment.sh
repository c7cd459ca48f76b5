# shellcheck shell=bash
# Sourced by the scripts: installs environments into .env/ and builds the project.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

micromamba_url=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-64
micromamba_sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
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

# install_environment NAME SPEC [PIP_REQUIREMENTS [PIP_WITHOUT_REQUIREMENTS]]
# Makes .env/NAME match the given files. The stamp is written last, so that an interrupted install
# is redone, and holds the folder's path, because an environment cannot be moved.
install_environment() {
  local prefix=$root/.env/$1 wanted manager
  shift
  wanted="$prefix $(cat "$@" | sha256sum)"
  [[ -f $prefix/.installed && $(<"$prefix/.installed") == "$wanted" ]] && return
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

# install_variant NAME [PIP_REQUIREMENTS]
# environment.yml, with the compiler and LibTorch of scripts/environments/NAME.yml.
install_variant() {
  local name=$1 spec=$root/.env/$1.yml
  shift
  mkdir -p "$root/.env"
  grep -hvE '^ *(#|- (gxx_linux-64|libtorch)=)' "$root/environment.yml" >"$spec"
  grep -v '^#' "$root/scripts/environments/$name.yml" >>"$spec"
  # The solver would otherwise refuse CUDA packages on a machine with no driver.
  CONDA_OVERRIDE_CUDA=13.0 install_environment "$name" "$spec" "$@"
}

# Sets `preset`, and the folders `environment` and `built`: for CUDA if there is an NVIDIA driver.
# ONMT_CUDA=1 or 0 overrides that.
choose_build() {
  local wants_cuda=0
  if nvidia-smi --list-gpus >/dev/null 2>&1; then wants_cuda=1; fi
  case ${ONMT_CUDA:-$wants_cuda} in
    0) preset=release environment=$root/.env/build built=$root/build ;;
    1) preset=cuda environment=$root/.env/cuda built=$root/build/cuda ;;
    *) fail "ONMT_CUDA is '$ONMT_CUDA', but must be 1 or 0" ;;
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
  if [[ $preset == cuda ]]; then
    install_variant cuda
  else
    install_environment build "$root/environment.yml"
  fi
  compile "$1"
}

install_wheel() {
  install_variant wheel "$root/scripts/environments/wheel.txt"
}

install_peers() {
  local specs=$root/scripts/environments
  install_environment peers "$specs/peers.yml" "$specs/peers.txt" "$specs/peers-alone.txt"
}
