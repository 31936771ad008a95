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

# The operators' tables are tiny beside the headers that they include, so those that share a first
# letter are compiled as one file.
function(phi_add_operator_tables target)
  file(GLOB tables RELATIVE ${generated}/ops ${generated}/ops/*.cc)
  foreach(table ${tables})
    string(SUBSTRING ${table} 0 1 letter)
    list(APPEND letters ${letter})
    string(APPEND text_${letter} "#include \"../generated/ops/${table}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES letters)
  foreach(letter ${letters})
    set(source ${CMAKE_BINARY_DIR}/tables/${letter}.cc)
    file(CONFIGURE OUTPUT ${source} CONTENT "${text_${letter}}")
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -O1)
    target_sources(${target} PRIVATE ${source})
  endforeach()
endfunction()
