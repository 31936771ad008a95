# The inner loops of our own kernels, compiled once for each instruction set and chosen at run time.
file(GLOB simd_loops CONFIGURE_DEPENDS phi_kernels/simd/loops/*.cc)

function(phi_simd_loops isa lanes)
  add_library(simd_${isa} OBJECT ${simd_loops})
  set_target_properties(simd_${isa} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(simd_${isa} PRIVATE phi_kernels)
  target_compile_definitions(simd_${isa} PRIVATE PHI_SIMD_ISA=${isa} PHI_SIMD_LANES=${lanes})
  target_compile_options(simd_${isa} PRIVATE -ffp-contract=fast -fno-math-errno ${ARGN})
  target_link_libraries(phi_kernels_onednn PRIVATE simd_${isa})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # GCC would spill integers to vector registers, through the ports that the multiplications need.
  set_source_files_properties(${simd_loops} PROPERTIES COMPILE_OPTIONS
    "$<$<CXX_COMPILER_ID:GNU>:-mtune-ctrl=^inter_unit_moves_to_vec$<COMMA>^inter_unit_moves_from_vec>")
  phi_simd_loops(avx2 8 -mavx2 -mfma)
  phi_simd_loops(avx512 16 -mavx512f -mavx512dq -mavx512vl -mfma)
else()
  # Never chosen; they only give the tables a definition.
  phi_simd_loops(avx2 8 -Wno-psabi)
  phi_simd_loops(avx512 16 -Wno-psabi)
endif()
