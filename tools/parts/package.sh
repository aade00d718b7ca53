# The Debian package, and what the tests of installing need. Sourced by tools/dev.

more_help+=("deb               pack the library, headers and tools into build/frit_*.deb")
before_test+=(prepare_package_tests)

packaging_tools=(dpkg-dev file)

prepare_package_tests() { need_packages "${packaging_tools[@]}" git pkgconf; }

command_deb() {
  (($# == 0)) || die "deb takes no arguments"
  need_packages "${packaging_tools[@]}"
  configure_everything
  compile --target frit-cli frit-bench
  cpack --config build/CPackConfig.cmake -B build
}
