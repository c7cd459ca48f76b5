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

# install_environment NAME SPEC [PIP_REQUIREMENTS PIP_WITHOUT_REQUIREMENTS]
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
    "${pip[@]}" --no-deps -r "$3" >&2
  fi
  echo "$wanted" >"$prefix/.installed"
}

# build [TARGET]
build() {
  install_environment build "$root/environment.yml"
  local cmake=$root/.env/build/bin/cmake
  (
    cd "$root" || exit
    "$cmake" --preset release --log-level=WARNING >/dev/null &&
      CCACHE_BASEDIR=$root "$cmake" --build --preset release --parallel "$(nproc)" --target "${1:-all}" >&2
  )
}

install_peers() {
  local specs=$root/scripts/environments
  install_environment peers "$specs/peers.yml" "$specs/peers.txt" "$specs/peers-alone.txt"
}
