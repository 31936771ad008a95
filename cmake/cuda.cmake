# The optional cuda backend: one library of native kernels, and one that calls cuDNN and cuBLASLt.
option(PHI_WITH_CUDA "Build the cuda backend, with nvcc" OFF)
option(PHI_WITH_CUDNN "Give the cuda backend its cuDNN and cuBLASLt kernels" ON)
set(PHI_CUDNN_ROOT "" CACHE PATH "Where cuDNN and cuBLAS are; the default is NVIDIA's wheels")

# What a plug-in's kernels for this backend include.
install(FILES phi_kernels/cuda/context.h DESTINATION ${package}/include/phi/cuda)
install(FILES phi_kernels/cuda/kernels/launchers.h phi_kernels/cuda/kernels/indexing.h
  DESTINATION ${package}/include/phi/cuda/kernels)
if(NOT PHI_WITH_CUDA)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)  # With PTX for later GPUs.
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12.0 REQUIRED)

file(GLOB device_sources CONFIGURE_DEPENDS phi_kernels/cuda/kernels/*.cu)
add_library(phi_kernels_device OBJECT ${device_sources})
target_include_directories(phi_kernels_device PRIVATE phi_kernels ${generated}/include)
set_target_properties(phi_kernels_device PROPERTIES
  CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON
  COMPILE_OPTIONS "-Xcompiler=-Wall,-Wextra;-Xptxas=--warn-on-spills")
if(PHI_WERROR)  # So a register spill in any kernel fails the build.
  target_compile_options(phi_kernels_device PRIVATE -Werror=all-warnings -Xptxas=--warning-as-error)
endif()

function(phi_cuda_library name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} SHARED ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${name} PRIVATE phi_kernels)
  target_include_directories(${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${name} PRIVATE phi_kernels_ops)
  # The runtime stays ours, beside another library's copy, and is never unloaded once it has begun.
  target_link_options(${name} PRIVATE -Wl,-z,defs,-z,nodelete,--exclude-libs,ALL)
  install(TARGETS ${name} LIBRARY DESTINATION ${package}/lib)
endfunction()

phi_cuda_library(phi_kernels_cuda phi_kernels/cuda/*.cc phi_kernels/cuda/native/*.cc)
target_link_libraries(phi_kernels_cuda PRIVATE phi_kernels_device CUDA::cudart_static)

if(NOT PHI_WITH_CUDNN)
  return()
endif()

set(roots ${PHI_CUDNN_ROOT} ${Python_SITEARCH}/nvidia)
set(hints ${roots})
foreach(root ${roots})
  list(APPEND hints ${root}/cudnn ${root}/cublas ${root}/cu${CUDAToolkit_VERSION_MAJOR})
endforeach()
list(APPEND hints ${CUDAToolkit_LIBRARY_DIR}/..)
find_path(cudnn_headers cudnn.h HINTS ${hints} PATH_SUFFIXES include NO_CACHE)
find_path(cublas_headers cublasLt.h HINTS ${hints} PATH_SUFFIXES include NO_CACHE)
find_library(cudnn libcudnn.so.9 HINTS ${hints} PATH_SUFFIXES lib lib64 NO_CACHE)
find_library(cublas libcublasLt.so.${CUDAToolkit_VERSION_MAJOR} HINTS ${hints}
  PATH_SUFFIXES lib lib64 NO_CACHE)
if(NOT (cudnn_headers AND cublas_headers AND cudnn AND cublas))
  message(FATAL_ERROR "Cannot find cuDNN 9 and cuBLASLt. Install the `cuda` extra's requirements, "
    "set PHI_CUDNN_ROOT, or set PHI_WITH_CUDNN=OFF for the native kernels alone.")
endif()

phi_cuda_library(phi_kernels_cudnn phi_kernels/cuda/libraries/*.cc)
target_include_directories(phi_kernels_cudnn SYSTEM PRIVATE ${cudnn_headers} ${cublas_headers})
target_link_libraries(phi_kernels_cudnn PRIVATE phi_kernels_cuda ${cudnn} ${cublas})
# At run time: NVIDIA's wheels beside the package, and then where the build found the libraries.
set(wheels $ORIGIN/../../nvidia)
set_target_properties(phi_kernels_cudnn PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON INSTALL_RPATH
  "$ORIGIN;${wheels}/cudnn/lib;${wheels}/cublas/lib;${wheels}/cu${CUDAToolkit_VERSION_MAJOR}/lib")
