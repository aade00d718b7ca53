# The comparison with PyTorch and XLA. Sourced by tools/dev.

more_help+=("compare [ARG...]  run bench/compare.py, with its peers installed")

command_compare() {
  local jax=jax folder
  [[ $* != *cuda* ]] || jax='jax[cuda13]'
  folder=$(folder_for jax "$jax")
  need_packages python3-dev
  configure_everything
  compile --target frit-bench >&2
  if [[ ! -e $folder/complete ]]; then
    say "installing into $folder: $jax"
    "$torch_environment/bin/pip" install --quiet --disable-pip-version-check --upgrade --target "$folder" "$jax" >&2
    touch "$folder/complete"
  fi
  cd "$caller"
  PYTHONPATH=$folder PYTHONPYCACHEPREFIX=$cache/bytecode exec "$torch_environment/bin/python" "$root/bench/compare.py" "$@"
}
