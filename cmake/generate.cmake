# Runs the generator into ${generated}, and again whenever a spec or the generator changes. It
# leaves unchanged files alone, so only what a changed entry touches is compiled again.
set(generated ${CMAKE_BINARY_DIR}/generated)

file(GLOB_RECURSE generator_inputs CONFIGURE_DEPENDS
  yaml/*.yaml codegen/phi_codegen/spec/*.py
  codegen/phi_codegen/targets/*.py codegen/phi_codegen/targets/*.j2)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator_inputs})

execute_process(
  COMMAND ${Python_EXECUTABLE} -m phi_codegen gen --yaml ${CMAKE_SOURCE_DIR}/yaml --out ${generated}
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/codegen
  COMMAND_ERROR_IS_FATAL ANY)
