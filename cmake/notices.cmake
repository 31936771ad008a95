# Installs the licences of what the package bundles, as NOTICE lists them.

# The files that match the patterns go to licenses/`name`.
function(phi_notices name)
  file(GLOB notices LIST_DIRECTORIES false ${ARGN})
  if(NOT notices)
    message(WARNING "The package bundles ${name}, but its licence is at none of: ${ARGN}. "
      "Add it before you pass the package on.")
  endif()
  install(FILES ${notices} DESTINATION ${package}/licenses/${name})
endfunction()

# From its wheel, or from a system's package.
get_filename_component(pybind11_prefix ${pybind11_INCLUDE_DIR} DIRECTORY)
phi_notices(pybind11
  ${pybind11_prefix}-*.dist-info/licenses/LICENSE ${pybind11_prefix}/share/doc/pybind11*/copyright)

if(TARGET phi_kernels_dnnl)
  # private_onednn.py has put them beside its copy.
  phi_notices(onednn ${private_onednn}/package/licenses/onednn/*)
  if(EXISTS ${private_onednn}/package/lib/libphi_kernels_stdcxx.so)
    phi_notices(libstdc++ ${PHI_ONEDNN_ROOT}/share/licenses/libstdc++/*)
  endif()
endif()

if(PHI_MANYLINUX)
  # Where Debian and Red Hat keep them.
  phi_notices(libgomp /usr/share/doc/libgomp1/copyright /usr/share/common-licenses/GPL-3
    /usr/share/licenses/libgcc/COPYING3 /usr/share/licenses/libgcc/COPYING.RUNTIME)
endif()

if(TARGET phi_kernels_cuda)
  # From NVIDIA's installer, conda, NVIDIA's wheels, or a system's package.
  get_filename_component(toolkit ${CUDAToolkit_BIN_DIR} DIRECTORY)
  set(in_wheel nvidia_cuda_runtime*.dist-info/licenses/License.txt)
  phi_notices(cuda ${toolkit}/EULA.txt ${toolkit}/LICENSE
    ${toolkit}/../../${in_wheel} ${toolkit}/dist-info/${in_wheel}
    /usr/share/doc/cuda-cudart-${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR}/copyright)
endif()
