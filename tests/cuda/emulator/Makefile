# Builds the cuda backend's own sources for the host, under AddressSanitizer, as plug-ins for the
# tests. Run it from the checkout's root, as `make test-cuda-emulated` does.
PYTHON ?= python3
OUT ?= build/emulated
HERE := tests/cuda/emulator
BACKEND := phi_kernels/cuda

CUDA_HEADERS := $(shell nvcc --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^.. INCLUDES="-I\([^"]*\)".*/\1/p')
NVIDIA := $(or $(NVIDIA),$(shell $(PYTHON) -c 'import site; print(site.getsitepackages()[0])')/nvidia)
PACKAGE := $(shell $(PYTHON) -c 'import phi_kernels._native as n, os; print(os.path.dirname(n.__file__))')

INCLUDES := -Iphi_kernels -I$(BACKEND)/kernels -I$(PACKAGE)/include \
            $(addprefix -isystem ,$(CUDA_HEADERS) $(wildcard $(NVIDIA)/*/include))
# cuDNN's parts are linked too, since under ASan its own dlopen no longer looks beside it.
NVIDIA_LIBRARIES := $(foreach name,cudnn cudnn_graph cudnn_ops cudnn_cnn cublasLt,\
                      $(wildcard $(NVIDIA)/*/lib/lib$(name).so.*))
SANITIZE := -fsanitize=address,alignment -fno-sanitize-recover=all
COMPILE := $(CXX) -std=c++20 -fPIC -g1 -Wall -Wextra -Werror -MMD -MP $(INCLUDES) -c
KERNEL := $(COMPILE) $(SANITIZE) -O1 -fno-strict-aliasing -fvisibility=hidden -Wno-unknown-pragmas \
          -Wno-maybe-uninitialized -include $(HERE)/emulator.h -x c++
LINK := $(CXX) -shared $(SANITIZE) -Wl,-z,defs,-Bsymbolic-functions,-rpath,$(abspath $(OUT))
LIBRARIES := -L$(OUT) -lemulated_runtime -L$(PACKAGE)/lib -lphi_kernels_ops -lphi_kernels_core
KERNELS := $(patsubst $(BACKEND)/kernels/%,$(OUT)/%.o,$(wildcard $(BACKEND)/kernels/*.cu))

all: $(OUT)/libemulated_cuda.so $(OUT)/libemulated_cudnn.so $(OUT)/libprobes.so

$(OUT)/libemulated_runtime.so: $(OUT)/runtime.o $(OUT)/scheduler.o
	@$(LINK) $^ -o $@

$(OUT)/libemulated_cuda.so: $(OUT)/native.o $(KERNELS) | $(OUT)/libemulated_runtime.so
	@$(LINK) $^ $(LIBRARIES) -o $@

$(OUT)/libemulated_cudnn.so: $(OUT)/cudnn.o $(OUT)/libraries.o | $(OUT)/libemulated_cuda.so
	@$(LINK) $^ -lemulated_cuda $(LIBRARIES) -Wl,--no-as-needed $(NVIDIA_LIBRARIES) \
	  $(foreach library,$(NVIDIA_LIBRARIES),-Xlinker -rpath=$(dir $(library))) -o $@

$(OUT)/libprobes.so: $(HERE)/probes.cu | $(OUT)/libemulated_runtime.so
	@$(KERNEL) $< -MT $@ -o $(OUT)/probes.o
	@$(LINK) $(OUT)/probes.o -L$(OUT) -lemulated_runtime -o $@

# DIR/NAME.mutant.so is the native plug-in with DIR/NAME.cu in place of the kernel file of that name.
%.mutant.so: %.cu
	@$(KERNEL) -O0 $< -o $*.o
	@$(LINK) $*.o $(OUT)/native.o $(filter-out %/$(notdir $<).o,$(KERNELS)) $(LIBRARIES) -o $@

$(OUT)/%.cu.o: $(BACKEND)/kernels/%.cu | $(OUT)
	@$(KERNEL) $< -o $@

# Each set of host sources is one translation unit, as the headers cost more than the code.
$(OUT)/native.o: $(wildcard $(BACKEND)/*.cc $(BACKEND)/native/*.cc)
$(OUT)/cudnn.o: $(wildcard $(BACKEND)/libraries/*.cc)
$(OUT)/native.o $(OUT)/cudnn.o: | $(OUT)
	@printf '#include "$(CURDIR)/%s"\n' $(wildcard $(filter $(BACKEND)/%.cc,$^)) > $(@:.o=.cpp)
	@$(COMPILE) $(SANITIZE) -O0 -fvisibility=hidden $(@:.o=.cpp) -o $@

$(OUT)/%.o: $(HERE)/%.cc | $(OUT)
	@$(COMPILE) $(if $(filter scheduler,$*),,$(SANITIZE)) -O1 $< -o $@

$(OUT):
	@mkdir -p $@

-include $(wildcard $(OUT)/*.d)
