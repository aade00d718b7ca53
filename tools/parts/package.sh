# The Debian package, the wheel, their notices, and what the tests of installing need. Sourced by tools/dev.

more_help+=(
  "deb               pack the library, headers and tools into build/frit_*.deb"
  "wheel [PYTHON]    build a manylinux wheel of torch_frit in build/wheel/, for that Python's torch"
  "wheel-test        install that in a clean Debian root, and run the README's model"
)
before_configure+=(configure_notices)
before_test+=(prepare_package_tests)

packaging_tools=(dpkg-dev file)

prepare_package_tests() { need_packages "${packaging_tools[@]}" git pkgconf; }

# Only Debian's packages say where their notices are, and only there are Frit's packages made.
configure_notices() {
  command -v dpkg-query >/dev/null || return 0
  need_torch
  mkdir -p build
  python3 tools/notices.py --package "${library_packages[@]}" libze-dev \
    --header NVTX "$cuda_root/include/nvtx3/nvToolsExt.h" --header HIP "$(hip_headers)/hip/hip_runtime_api.h" \
    --licence PyTorch "$(site_packages "$torch_environment")"/torch-*.dist-info/licenses/LICENSE >build/NOTICES
  cmake_options+=(-DFRIT_NOTICES="$root/build/NOTICES")
}

command_deb() {
  (($# == 0)) || die "deb takes no arguments"
  need_packages "${packaging_tools[@]}"
  configure_everything
  compile --target frit-cli frit-bench
  cpack --config build/CPackConfig.cmake -B build
}

command_wheel() {
  (($# <= 1)) || die "wheel takes only a Python"
  configure_everything
  local torch option settings=()
  torch=$(cd "$caller" && "${1:-$torch_environment/bin/python}" -c 'import torch; print(*torch.__path__)') ||
    die "wheel needs a Python that has torch"
  # With the main build's options, the objects come from the cache.
  for option in "${cmake_options[@]}" -DFRIT_WARNINGS_AS_ERRORS=ON -DCMAKE_CXX_COMPILER="${CXX:-c++}"; do
    [[ $option != -DFRIT_TORCH_ROOT=* ]] || option=-DFRIT_TORCH_ROOT=$torch
    settings+=("--config-settings=cmake.define.${option#-D}")
  done
  rm -rf build/wheel build/plain-wheel
  PATH=$torch_environment/bin:$PATH
  CMAKE_BUILD_PARALLEL_LEVEL=$(job_count) pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
    --wheel-dir build/plain-wheel "${settings[@]}" .
  # Torch has loaded its own libraries by the time that it loads this one.
  auditwheel repair --exclude 'libtorch*.so' --exclude 'libc10*.so' --wheel-dir build/wheel build/plain-wheel/*.whl
  say "ready: pip install" build/wheel/*.whl
}

command_wheel-test() {
  (($# == 0)) || die "wheel-test takes no arguments"
  command_wheel
  need_packages mmdebstrap
  awk '/^```/ { is_python = $0 == "```python"; next } is_python' README.md >build/readme.py
  local packages=/usr/local/lib/python3.11/dist-packages wheel=(build/wheel/*.whl)
  say "installing the wheel in a Debian root that has only Python and torch, and running the README's model"
  # Torch itself needs libstdc++.
  mmdebstrap --quiet --variant=essential --include=python3-pip,libstdc++6 \
    --customize-hook="pip install --quiet --disable-pip-version-check --no-compile --target \"\$1$packages\" '${torch_requirements[0]}'" \
    --customize-hook="copy-in ${wheel[0]} build/readme.py /tmp" \
    --customize-hook='chroot "$1" sh -c "pip install --quiet --no-index --break-system-packages /tmp/*.whl && python3 /tmp/readme.py"' \
    bookworm /dev/null
}
