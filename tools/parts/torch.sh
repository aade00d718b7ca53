# The PyTorch adapter. Sourced by tools/dev.

more_help+=("torch             build torch_frit, and leave it with PyTorch in .venv")
before_configure+=(configure_torch)

# With its CUDA libraries torch takes 5 GB, so every checkout uses one copy.
torch_requirements=(
  'torch==2.16.*' transformers accelerate peft lightning numpy expecttest pytest scikit-build-core auditwheel patchelf
)
torch_environment=$cache/torch-env

need_torch() {
  local record=$torch_environment/requirements
  [[ -x $torch_environment/bin/python && -e $record && $(<"$record") == "${torch_requirements[*]}" ]] && return
  need_packages python3 python3-venv ca-certificates
  say "installing into $torch_environment (a 3 GB download): ${torch_requirements[*]}"
  python3 -m venv "$torch_environment"
  "$torch_environment/bin/pip" install --quiet --disable-pip-version-check --no-compile \
    "${torch_requirements[@]}" >&2
  echo "${torch_requirements[*]}" >"$record"
}

site_packages() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

configure_torch() {
  need_torch
  cmake_options+=(-DFRIT_TORCH_ROOT="$(site_packages "$torch_environment")/torch"
    -DFRIT_TORCH_PYTHON="$torch_environment/bin/python")
}

command_torch() {
  (($# == 0)) || die "torch takes no arguments"
  configure_everything
  compile --target torch_frit
  [[ -x .venv/bin/python ]] || python3 -m venv .venv
  printf '%s\n' "$root/build/python" "$(site_packages "$torch_environment")" >"$(site_packages .venv)/frit.pth"
  say "ready: .venv/bin/python -c 'import torch, torch_frit; print(torch.ones(3, device=\"frit\"))'"
}
