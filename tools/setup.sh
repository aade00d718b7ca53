# What tools/dev needs from outside the checkout, and how it gets each thing. Sourced, with `cache` set.

library_packages=(
  llvm-22-dev libzstd-dev zlib1g-dev libtbb-dev libhwy-dev libspdlog-dev libfmt-dev
  catch2 libcli11-dev nlohmann-json3-dev libpcre2-dev
)
build_packages=(g++ cmake ninja-build ccache mold "${library_packages[@]}")

# Pinned, since a new release of a linter brings new findings.
python_requirements=(ruff==0.17.8 mypy==2.5.0 numpy==2.4.6 huggingface_hub==2.8.0)

# The oldest CUDA 13, so that what passes here is accepted by every CUDA 13 driver.
cuda_wheels=(
  'nvidia-cuda-nvcc==13.0.*' 'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-crt==13.0.*'
  'nvidia-cuda-cccl==13.0.*' 'nvidia-cublas==13.0.*' 'nvidia-nvtx==13.0.*'
)

say() { echo "dev: $*" >&2; }

die() {
  say "$@"
  exit 1
}

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "this system has no Debian packages; assuming that it has the equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

# A cache folder whose name depends on what goes into it, so that a changed list installs afresh.
folder_for() { echo "$cache/$1-$(echo "${@:2}" | sha256sum | cut -c 1-12)"; }

# Sets `python_tools` to a virtual environment with the requirements above.
need_python_tools() {
  python_tools=$(folder_for python "${python_requirements[@]}")
  [[ -e $python_tools/complete && -x $python_tools/bin/python ]] && return
  need_packages python3 python3-venv ca-certificates
  say "installing into $python_tools: ${python_requirements[*]}"
  python3 -m venv --clear "$python_tools"
  "$python_tools/bin/pip" install --quiet --disable-pip-version-check "${python_requirements[@]}" >&2
  touch "$python_tools/complete"
}

is_cuda_root() {
  [[ -x $1/bin/ptxas && -e $1/include/cuda.h && -e $1/include/cublasLt.h ]] &&
    (($(awk '$2 == "CUDA_VERSION" { print $3 }' "$1/include/cuda.h") >= 12000))
}

# Sets `cuda_root` to a folder with ptxas and the CUDA and cuBLASLt headers: the toolkit, or NVIDIA's wheels.
need_cuda_tools() {
  local wheels ptxas
  wheels=$(folder_for cuda "${cuda_wheels[@]}")
  ptxas=$(command -v ptxas || true)
  for cuda_root in "${CUDA_HOME:-}" "${ptxas%/bin/ptxas}" /usr/local/cuda "$wheels"; do
    [[ -n $cuda_root ]] && is_cuda_root "$cuda_root" && return
  done
  need_python_tools
  say "there is no toolkit of CUDA 12 or later; installing ptxas and headers into $wheels (a 500 MB download): ${cuda_wheels[*]}"
  rm -rf "$wheels" "$wheels.partial"
  "$python_tools/bin/pip" install --quiet --disable-pip-version-check --no-deps --no-cache-dir \
    --target "$wheels.partial" "${cuda_wheels[@]}"
  rm -rf "$wheels.partial/nvidia/cu13/lib"
  mv "$wheels.partial/nvidia/cu13" "$wheels"
  rm -rf "$wheels.partial"
  is_cuda_root "$wheels" || die "NVIDIA's wheels did not provide ptxas, cuda.h and cublasLt.h in $wheels"
}

# Prints the folder of distilgpt2, or nothing if it cannot be downloaded.
download_gpt2() {
  need_python_tools
  "$python_tools/bin/python" "$root/tools/download_gpt2.py" || say "the test on distilgpt2 will be skipped"
}
