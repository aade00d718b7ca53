# The comparison with PyTorch, XLA, ONNX Runtime and OpenVINO. Sourced by tools/dev.

more_help+=("compare [ARG...]  run bench/compare.py, with its peers installed")
more_help+=("sweep [ARG...]    run bench/sweep.py, which times every native op against PyTorch eager")
more_help+=("survey [ARG...]   run bench/survey.py, which plans whole models for a simulated GPU")

# usage: add_to_python_path NAME PIP_ARGUMENT...
add_to_python_path() {
  local folder
  folder=$(folder_for "$@")
  if [[ ! -e $folder/complete ]]; then
    say "installing into $folder: ${*:2}"
    "$torch_environment/bin/pip" install --quiet --disable-pip-version-check --upgrade --target "$folder" "${@:2}" >&2
    touch "$folder/complete"
  fi
  python_path+=:$folder
}

add_models_to_python_path() {
  add_to_python_path onnx onnxruntime onnx onnxscript pillow
  # Their dependencies would be a second torch, and OpenVINO's telemetry.
  add_to_python_path models --no-deps torchvision openvino
}

command_compare() {
  local python_path=$root/build/python jax=jax
  [[ $* != *cuda* ]] || jax='jax[cuda13]'
  need_packages python3-dev
  configure_everything
  if [[ $* == *--models* || $* == *--ops* ]]; then
    compile --target torch_frit >&2
    add_models_to_python_path
  else
    compile --target frit-bench >&2
    [[ $* != *--compiled* ]] || compile --target torch_frit >&2
    add_to_python_path jax "$jax"
  fi
  cd "$caller"
  # Each system of each case is a process, and torch takes five times as long to import without bytecode.
  unset PYTHONDONTWRITEBYTECODE
  PYTHONPATH=$python_path PYTHONPYCACHEPREFIX=$cache/bytecode exec "$torch_environment/bin/python" "$root/bench/compare.py" "$@"
}

command_sweep() {
  configure_everything
  compile --target torch_frit >&2
  cd "$caller"
  PYTHONPATH=$root/build/python exec "$torch_environment/bin/python" "$root/bench/sweep.py" "$@"
}

command_survey() {
  local python_path=$root/build/python
  configure_everything
  compile --target torch_frit frit-blas-simulator >&2
  add_models_to_python_path
  cd "$caller"
  PATH=$cuda_root/bin:$PATH PYTHONPATH=$python_path exec "$torch_environment/bin/python" "$root/bench/survey.py" \
    --simulator "$root/build/cuda-simulator" "$@"
}
