cmake_minimum_required(VERSION 3.22)
project(phi_kernels LANGUAGES CXX)

set(PHI_WITH_ONEDNN AUTO CACHE STRING "Build the onednn backend: AUTO, ON or OFF")
set(PHI_ONEDNN_ROOT "" CACHE PATH "A prefix with oneDNN 3.2 or later; the default is its wheel")
option(PHI_WERROR "Treat warnings as errors" OFF)
option(PHI_MANYLINUX "Add the licence of the libgomp that auditwheel will bundle" OFF)
option(PHI_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
add_compile_options(-Wall -Wextra $<$<BOOL:${PHI_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # With a precompiled header, it sees overruns in moving any long std::string literal.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-array-bounds;-Wno-stringop-overread>")
endif()
if(PHI_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

include(cmake/generate.cmake)
include(cmake/onednn.cmake)

set(package phi_kernels)

# A shared library in the package. `headers` are installed for plug-ins.
function(phi_library name headers)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} SHARED ${sources})
  target_include_directories(${name} PUBLIC ${headers})
  # A declaration that nothing defines fails the build, not the import.
  target_link_options(${name} PRIVATE -Wl,-z,defs)
  install(TARGETS ${name} LIBRARY DESTINATION ${package}/lib)
  install(DIRECTORY ${headers}/ DESTINATION ${package}/include)
endfunction()

phi_library(phi_kernels_core contexts/include contexts/src/*.cc)
target_link_libraries(phi_kernels_core PRIVATE OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})
# A tiny call spends its time among the core's exported functions, which this lets be inlined.
target_compile_options(phi_kernels_core PRIVATE -fno-semantic-interposition -fno-plt)

phi_library(phi_kernels_ops phi_kernels/infermeta/include
  phi_kernels/infermeta/*.cc phi_kernels/impl/*/*.cc phi_kernels/cpu/*.cc ${generated}/extras.cc)
phi_add_operator_tables(phi_kernels_ops)
target_include_directories(phi_kernels_ops PUBLIC ${generated}/include PRIVATE phi_kernels)
target_link_libraries(phi_kernels_ops PUBLIC phi_kernels_core)
include(cmake/simd.cmake)

if(TARGET phi_kernels_dnnl)
  phi_library(phi_kernels_onednn phi_kernels/onednn/include
    phi_kernels/onednn/*.cc phi_kernels/onednn/primitives/*.cc phi_kernels/onednn/tuned/*.cc)
  target_include_directories(phi_kernels_onednn PRIVATE phi_kernels)
  target_link_libraries(phi_kernels_onednn PRIVATE phi_kernels_ops phi_kernels_dnnl)
  install(DIRECTORY ${private_onednn}/package/ DESTINATION ${package})
endif()

file(GLOB bindings CONFIGURE_DEPENDS phi_kernels/bindings/*.cc phi_kernels/launch/*.cc)
pybind11_add_module(_native MODULE NO_EXTRAS ${bindings})
target_include_directories(_native PRIVATE phi_kernels)
target_link_libraries(_native PRIVATE phi_kernels_ops)
# The operators register themselves, so nothing here names a symbol of their library.
target_link_options(_native PRIVATE -Wl,--no-as-needed)
target_link_options(_native PRIVATE -Wl,--wrap=__gxx_personality_v0)  # See bindings/exit.cc.
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _native LIBRARY DESTINATION ${package})

foreach(target phi_kernels_ops phi_kernels_onednn _native)
  if(TARGET ${target})
    target_precompile_headers(${target} PRIVATE contexts/include/phi/core/kernel_registry.h)
  endif()
endforeach()
target_precompile_headers(_native PRIVATE <pybind11/pybind11.h>)

# Most of a small file's compile time goes to templates that its neighbours instantiate too, so the
# files of these folders are compiled as one.
foreach(folder contexts/src phi_kernels/infermeta phi_kernels/bindings)
  file(GLOB sources ${folder}/*.cc)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endforeach()
set_target_properties(phi_kernels_core phi_kernels_ops _native PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

install(DIRECTORY ${generated}/include ${generated}/docs ${generated}/python/ DESTINATION ${package})
# `build --target paddle` compiles these against the user's Paddle.
install(DIRECTORY contexts/paddle/ DESTINATION ${package}/in_paddle)
install(DIRECTORY contexts/src/ DESTINATION ${package}/in_paddle/core)
install(DIRECTORY phi_kernels/infermeta/ DESTINATION ${package}/in_paddle/infermeta
  PATTERN include EXCLUDE)
install(DIRECTORY yaml/ DESTINATION phi_codegen/specs)

include(cmake/cuda.cmake OPTIONAL)
include(cmake/notices.cmake)
