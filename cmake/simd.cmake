# The inner loops of our own kernels, compiled once for each instruction set and chosen at run time.
set(loops phi_kernels/simd/loops)
file(GLOB all_loops CONFIGURE_DEPENDS ${loops}/*.cc)
set(baseline_loops affine batch_norm formula integer norm quantization reduction resample
  softmax_step table typed)
list(TRANSFORM baseline_loops REPLACE ".+" "${loops}/\\0.cc")

# The table phi::simd::ISA::kLoops. Further arguments are compiler options.
function(phi_simd_table isa lanes sources)
  add_library(simd_${isa} OBJECT ${sources})
  set_target_properties(simd_${isa} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(simd_${isa} PRIVATE phi_kernels)
  target_compile_definitions(simd_${isa} PRIVATE PHI_SIMD_ISA=${isa} PHI_SIMD_LANES=${lanes})
  target_compile_options(simd_${isa} PRIVATE -ffp-contract=fast -fno-math-errno ${ARGN})
  target_link_libraries(phi_kernels_ops PRIVATE simd_${isa})
endfunction()

# Or the compiler keeps a branch around each operation that could raise a floating-point exception.
set_source_files_properties(${loops}/typed.cc PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
# Its results may not depend on whether the CPU has fused multiply-add.
set_source_files_properties(${loops}/quantization.cc PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
# These loops are a few instructions long, and slower if they straddle two cache lines.
set_source_files_properties(${loops}/batch_norm.cc PROPERTIES COMPILE_OPTIONS -falign-loops=64)
# GCC interleaves independent formulas, and moves a test of an attribute out of the loop, on request.
set_source_files_properties(${loops}/formula.cc PROPERTIES COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure;--param=max-unswitch-insns=500>")

phi_simd_table(baseline 4 "${baseline_loops}" -DPHI_SIMD_BASELINE)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c
    # GCC would spill integers to vector registers, through the ports that multiplications need.
    "$<$<CXX_COMPILER_ID:GNU>:-mtune-ctrl=^inter_unit_moves_to_vec$<COMMA>^inter_unit_moves_from_vec>")
  phi_simd_table(avx2 8 "${all_loops}" ${avx2})
  phi_simd_table(avx512 16 "${all_loops}" ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()
