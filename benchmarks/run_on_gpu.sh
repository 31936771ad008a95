#!/usr/bin/env bash
# Builds the cuda backend, checks it, and times it beside PyTorch. It uses no network.
#
# usage: [PYTHON=python3] [STEPS="build conform tests bench memcheck racecheck"] [STEP_SECONDS=140]
#        [OUT=build/gpu/reports] benchmarks/run_on_gpu.sh [WHEELS]
#
# It needs nvcc, a GPU, and a Python that has pip and PyTorch for CUDA, whose cuDNN and cuBLAS it
# borrows. What this Python lacks comes from the folder WHEELS, which `make gpu-wheels` fills.
# Nothing is installed outside build/gpu. CMAKE_ARGS reaches CMake.
set -euo pipefail
wheels=$(realpath -m "${1:-$(dirname "$0")/../dist/gpu-wheels}")
out=$(realpath -m "${OUT:-$(dirname "$0")/../build/gpu/reports}")
cd "$(dirname "$0")/.."
outer=${PYTHON:-python3}
venv=$PWD/build/gpu/venv
cores=$(env -u OMP_NUM_THREADS nproc)
export PYTHONUNBUFFERED=1 CMAKE_BUILD_PARALLEL_LEVEL=$cores
mkdir -p "$out"

# Debian's Python has no ensurepip, so pip is borrowed too.
"$outer" -m venv --without-pip "$venv"
"$outer" -c 'import sys; print(*filter(None, sys.path), sep="\n")' \
  > "$(echo "$venv"/lib/python*/site-packages)/outer.pth"
export PATH=$venv/bin:$PATH

build() {
  python cmake/requirements.py gpu > build/gpu/requirements.txt
  python -m pip install --quiet --no-index --no-compile --find-links "$wheels" \
    --requirement build/gpu/requirements.txt || return
  local nvidia
  nvidia=$(python -c 'import nvidia; print(*nvidia.__path__, sep=";")' 2> /dev/null || true)
  python -m pip install --verbose --no-index --no-deps --no-build-isolation --ignore-installed \
    -Cbuild-dir=build/gpu/cmake -Ccmake.define.PHI_WITH_CUDA=ON -Ccmake.define.PHI_WITH_ONEDNN=OFF \
    ${nvidia:+"-Ccmake.define.PHI_CUDNN_ROOT=$nvidia"} . || return
  python -c '
import sys, phi_kernels as phi
try:
    phi.cuda.load()
except phi.Error as error:
    sys.exit(str(error))
print(phi.backends()["cuda"])'
}

# Ctrl-C, rather than a kill, so that pytest still prints the failures that it has.
limited() { timeout --verbose --signal=INT --kill-after=10 "${STEP_SECONDS:-140}" "$@"; }
export PHI_TEST_CUDA=${PHI_TEST_CUDA:-gpu}
conform() {
  limited python -m phi_kernels conform --backend cuda --jobs "$cores" --verbose \
    --html "$out/conform.html"
}
tests() {
  OMP_NUM_THREADS=1 limited python -m pytest --verbose --tb=short --numprocesses="$cores" \
    --maxprocesses=16 tests/cuda/device tests/programs/test_on_gpu.py
}
bench() { limited python benchmarks/gpu_kernels.py; }
sanitize() {
  limited compute-sanitizer --tool "$1" --error-exitcode 1 --target-processes all \
    python -m pytest --verbose tests/cuda/device/test_kernels.py tests/cuda/device/test_sparse.py
}
memcheck() { sanitize memcheck; }
racecheck() { sanitize racecheck; }

steps=${STEPS-build conform tests bench}
for step in $steps; do
  case $step in
    build | conform | tests | bench | memcheck | racecheck) ;;
    *) echo "STEPS names '$step'; expected build, conform, tests, bench, memcheck or racecheck" >&2
       exit 2 ;;
  esac
done

# Time on a GPU is scarce, so only a failed build stops the other steps.
failed=()
for step in $steps; do
  echo "== $step, after $SECONDS s"
  "$step" 2>&1 | tee "$out/$step.txt" || failed+=("$step")
  [ "${failed[*]: -1}" != build ] || break
done
echo "The reports are in $out, after $SECONDS s. Failed: ${failed[*]:-nothing}."
[ ${#failed[@]} = 0 ]
