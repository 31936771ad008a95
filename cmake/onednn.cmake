# Defines the target phi_kernels_dnnl, our private copy of oneDNN, if there is a oneDNN to copy.
if(NOT PHI_WITH_ONEDNN)
  return()
endif()

set(private_onednn ${CMAKE_BINARY_DIR}/onednn)
set(not_installed 3)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${CMAKE_CURRENT_LIST_DIR}/private_onednn.py)
execute_process(
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/private_onednn.py
          ${private_onednn} ${PHI_ONEDNN_ROOT}
  RESULT_VARIABLE status)

if(status EQUAL not_installed AND PHI_WITH_ONEDNN STREQUAL "AUTO")
  message(STATUS "oneDNN is not installed; building the cpu backend alone")
elseif(NOT status EQUAL 0)
  message(FATAL_ERROR "Cannot use oneDNN. Set PHI_ONEDNN_ROOT, or PHI_WITH_ONEDNN=OFF.")
else()
  add_library(phi_kernels_dnnl SHARED IMPORTED)
  set_target_properties(phi_kernels_dnnl PROPERTIES
    IMPORTED_LOCATION ${private_onednn}/package/lib/libphi_kernels_dnnl.so
    INTERFACE_INCLUDE_DIRECTORIES ${private_onednn}/package/include)
endif()
