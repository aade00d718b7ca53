# All that building Frit and its tests needs, on any Linux: see docs/installing.md.
name: frit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc=14
  - gxx=14
  - binutils
  - cmake>=3.25
  - ninja
  - llvmdev=22
  - zlib
  - zstd
  - tbb-devel
  - libhwy
  - spdlog>=1.12
  - fmt
  # For the programs and the tests.
  - cli11
  - nlohmann_json
  - pcre2
  - catch2=2
  - python>=3.11
  - pip
