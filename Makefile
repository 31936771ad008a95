# Every target sets up what it needs, in .venv and build.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# For example: make CMAKE_ARGS=-DPHI_ONEDNN_ROOT=/opt/onednn
export CMAKE_ARGS

CXX_SOURCES = $(shell git ls-files --cached --others --exclude-standard \
                'contexts/*.cc' 'contexts/*.h' 'phi_kernels/*.cc' 'phi_kernels/*.h' \
                'phi_kernels/*.cu' 'phi_kernels/*.cuh' 'examples/*.cc' 'tests/runtime/*.cc' 'tests/conformance/*.cc' \
                'tests/cuda/*.cc' 'tests/cuda/*.h' 'tests/cuda/*.cu')
STUBS := phi_kernels/python/phi_kernels/_ops.pyi
INSTALL := $(BIN)/pip install --quiet --no-deps --no-build-isolation -Ccmake.define.PHI_WERROR=ON
# libstdc++ is preloaded so that ASan sees throws.
WITH_ASAN = LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
            ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
# What meets NumPy, ml_dtypes, ONNX, protobuf, YAML, Jinja and tree-sitter most.
ON_THE_LOWEST := tests/readers/test_onnx_forms.py tests/readers/test_onnx_functions.py \
                 tests/readers/test_model_commands.py tests/programs/test_stored_programs.py \
                 tests/programs/test_capture.py tests/runtime/test_tensor.py \
                 tests/codegen/test_yaml_as_saved.py tests/codegen/test_drift.py \
                 tests/migrate/test_helpers.py

.PHONY: run build test lint format example bench fuzz test-models test-packaging test-sanitized \
        test-lowest test-docs fuzz-operators fuzz-parsers soak cuda test-cuda-emulated gpu-wheels wheel sdist \
        test-old-paddle clean
.NOTPARALLEL:

run: build
	@$(BIN)/python examples/tour.py
	$(BIN)/phi-kernels conform

build: .venv/has-base
	@echo "Generating and building; the first time takes a few minutes."
	@$(INSTALL) -Cbuild-dir=build/dev --editable .

# A process for each core, up to four, as each loads PyTorch and Paddle. A file's tests share what
# its fixtures compile, so they stay together.
test: build .venv/has-test
	$(BIN)/pytest --numprocesses=$$(nproc) --maxprocesses=4 --dist=loadfile --no-loadscope-reorder

lint: build .venv/has-lint .venv/has-test .venv/has-examples
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	cp build/dev/generated/python/_ops.pyi $(STUBS)
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run -Werror $(CXX_SOURCES)
	$(BIN)/phi-kernels check phi_kernels
	$(BIN)/pytest tests/architecture

format: .venv/has-lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CXX_SOURCES)

example: build .venv/has-examples
	$(BIN)/python examples/resnet.py

# OpenVINO brings a package that would report its use.
bench: build .venv/has-bench
	$(BIN)/pip uninstall --quiet --yes openvino-telemetry
	$(BIN)/phi-kernels bench --download --output build/bench

fuzz: build
	for isa in ALL AVX2 SSE41; do \
	  ONEDNN_MAX_CPU_ISA=$$isa $(BIN)/phi-kernels conform --cases 100 --seed $$$$ || exit; done

fuzz-operators: build .venv/has-test
	$(BIN)/python tests/operators/mutated_calls --examples 200 --seed $$$$

# For example: make fuzz-parsers FUZZ_SECONDS=60 FUZZ_TARGETS=programs
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= specs paddle_models paddle_weights programs onnx_models
fuzz-parsers: build .venv/has-test .venv/has-fuzz
	$(BIN)/python tests/fuzz/fuzz.py $(FUZZ_TARGETS) --seconds $(FUZZ_SECONDS)

# The wheel reuses what `build` has compiled.
soak: build
	rm -rf build/soak
	$(BIN)/pip wheel --quiet --no-deps --no-build-isolation -Cbuild-dir=build/dev --wheel-dir build/soak .
	$(BIN)/python -m venv build/soak/venv
	build/soak/venv/bin/pip install --quiet build/soak/*.whl pytest
	timeout 1500 build/soak/venv/bin/pytest --capture=no tests/soak

test-docs: build .venv/has-test
	$(BIN)/pytest tests/docs

test-models: build .venv/has-test .venv/has-examples .venv/has-export
	$(BIN)/pytest tests/models

test-packaging: .venv/has-base .venv/has-test
	$(BIN)/pytest tests/packaging

# The oldest versions that pyproject.toml allows, in front of .venv's pytest and peers.
test-lowest: build .venv/has-test
	rm -rf build/lowest
	$(BIN)/pip wheel --quiet --no-deps --no-build-isolation -Cbuild-dir=build/dev --wheel-dir build/lowest .
	$(BIN)/python -m venv build/lowest/venv
	build/lowest/venv/bin/pip install --quiet build/lowest/*.whl $$($(BIN)/python cmake/requirements.py lowest)
	$(BIN)/python -c 'import site; print(*site.getsitepackages(), sep="\n")' \
	  > "$$(echo build/lowest/venv/lib/python*/site-packages)/packages.pth"
	build/lowest/venv/bin/phi-kernels conform --cases 3
	build/lowest/venv/bin/python -m pytest $(ON_THE_LOWEST)

# The migrated operators of `make test`, against those of a Paddle from before PIR.
test-old-paddle: build .venv/has-test
	$(BIN)/python -m venv build/old-paddle
	build/old-paddle/bin/pip install --quiet --no-compile paddlepaddle==2.6.2 'numpy<2' setuptools
	PHI_OLD_PYTHON=$(CURDIR)/build/old-paddle/bin/python $(BIN)/pytest tests/migrate/test_into_paddle.py \
	  -k "prove or findings"

# A second environment borrows .venv's packages, but not its editable install.
test-sanitized: .venv/has-base .venv/has-test
	$(INSTALL) -Cbuild-dir=build/sanitized -Ccmake.define.PHI_SANITIZE=ON -Cinstall.strip=false \
	  --upgrade --target build/sanitized/site .
	$(BIN)/python -m venv --without-pip build/sanitized/venv
	$(BIN)/python -c 'import site; print("$(CURDIR)/build/sanitized/site", *site.getsitepackages(), sep="\n")' \
	  > "$$(echo build/sanitized/venv/lib/python*/site-packages)/packages.pth"
	$(WITH_ASAN) build/sanitized/venv/bin/python -m pytest --capture=sys -m "not unsanitized" \
	  tests/runtime tests/operators tests/programs tests/training

# Adds the backend to the editable install, until `make clean`. A register spill fails the build.
cuda: .venv/has-base .venv/has-test .venv/has-cuda
	$(INSTALL) -Cbuild-dir=build/dev -Ccmake.define.PHI_WITH_CUDA=ON --editable .
	$(BIN)/pytest tests/cuda/test_availability.py

test-cuda-emulated: build .venv/has-test .venv/has-cuda
	$(MAKE) --no-print-directory -j$$(nproc) -f tests/cuda/emulator/Makefile PYTHON=$(BIN)/python
	PHI_TEST_CUDA=build/emulated $(WITH_ASAN) $(BIN)/pytest --capture=sys \
	  tests/cuda/device tests/cuda/emulator tests/programs/test_on_gpu.py

# What benchmarks/run_on_gpu.sh needs, PyTorch aside, on a machine without a network.
# GPU_PYTHON is that machine's version of Python, such as 3.12, and GPU_HAS a file with its `pip freeze`.
gpu-wheels: .venv/has-base
	$(BIN)/python cmake/requirements.py gpu > .venv/gpu-wheels.txt
	$(BIN)/python cmake/gpu_wheels.py .venv/gpu-wheels.txt dist/gpu-wheels \
	  $(if $(GPU_PYTHON),--python=$(GPU_PYTHON)) $(if $(GPU_HAS),--has="$(GPU_HAS)")

wheel: .venv/has-base .venv/has-wheel
	rm -rf build/wheel
	$(BIN)/pip wheel --no-deps -Ccmake.define.PHI_MANYLINUX=ON --wheel-dir build/wheel .
	$(BIN)/auditwheel repair --wheel-dir dist build/wheel/*.whl

sdist: .venv/has-base
	$(BIN)/python -c 'from scikit_build_core.build import build_sdist; build_sdist("dist")'

clean:
	rm -rf build dist .venv $(STUBS)

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

# has-base holds what building and running need; has-NAME, the extra of that name.
.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python cmake/requirements.py $* > $@.txt
	$(BIN)/pip install --quiet --requirement $@.txt
	touch $@
