#!/usr/bin/env bash
# Builds the cuda backend, checks it, and times it beside PyTorch. It uses no network.
#
# usage: [PYTHON=python3] [STEPS="conform tests bench memcheck racecheck"] benchmarks/run_on_gpu.sh [WHEELS]
#
# It needs nvcc, a GPU, and a Python that has PyTorch for CUDA, whose cuDNN and cuBLAS it borrows.
# Requirements that this Python lacks come from the folder WHEELS, which `make gpu-wheels` fills.
# Nothing is installed outside build/gpu. CMAKE_ARGS reaches CMake, and OUT names the reports' folder.
set -euo pipefail
wheels=$(realpath -m "${1:-$(dirname "$0")/../dist/gpu-wheels}")
out=$(realpath -m "${OUT:-$(dirname "$0")/../build/gpu/reports}")
cd "$(dirname "$0")/.."
outer=${PYTHON:-python3}
venv=$PWD/build/gpu/venv

"$outer" -m venv "$venv"
"$outer" -c 'import sys; print(*filter(None, sys.path), sep="\n")' \
  > "$(echo "$venv"/lib/python*/site-packages)/outer.pth"
export PATH=$venv/bin:$PATH
python cmake/requirements.py gpu > build/gpu/requirements.txt
pip install --quiet --no-index --find-links "$wheels" --requirement build/gpu/requirements.txt

nvidia=$(python -c 'import nvidia; print(*nvidia.__path__, sep=";")' 2> /dev/null || true)
pip install --quiet --no-index --no-deps --no-build-isolation --ignore-installed \
  -Cbuild-dir=build/gpu/cmake -Ccmake.define.PHI_WITH_CUDA=ON -Ccmake.define.PHI_WITH_ONEDNN=OFF \
  ${nvidia:+"-Ccmake.define.PHI_CUDNN_ROOT=$nvidia"} .
python -c '
import sys, phi_kernels as phi
try:
    phi.cuda.load()
except phi.Error as error:
    sys.exit(str(error))
print(phi.backends()["cuda"])'

# Time on a GPU is scarce, so a step that fails does not stop the others.
mkdir -p "$out"
failed=()
conform() { python -m phi_kernels conform --backend cuda --verbose --html "$out/conform.html"; }
tests() { PHI_TEST_CUDA=gpu python -m pytest -q tests/cuda/device tests/programs/test_on_gpu.py; }
bench() { python benchmarks/cuda.py; }
sanitize() {
  PHI_TEST_CUDA=gpu compute-sanitizer --tool "$1" --error-exitcode 1 --target-processes all \
    python -m pytest -q tests/cuda/device/test_kernels.py tests/cuda/device/test_sparse.py
}
memcheck() { sanitize memcheck; }
racecheck() { sanitize racecheck; }
for step in ${STEPS-conform tests bench}; do
  "$step" 2>&1 | tee "$out/$step.txt" || failed+=("$step")
done
echo "The reports are in $out. Failed: ${failed[*]:-nothing}."
[ ${#failed[@]} = 0 ]
