# ferrule_add_plugin(NAME SOURCE...)
#
# Builds NAME.so, for --load-plugin.
function(ferrule_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE Ferrule::ferrule)
  # A misspelt function is then an error of the build, rather than of the first use.
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
  set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden)
endfunction()

# ferrule_add_lit_tests(NAME DIRECTORY FOLDER [PLUGINS TARGET...])
#
# Adds a build target and a CTest test NAME, which run the .mlir and .test files under FOLDER with
# lit. Ferrule's tools, FileCheck and `not` are on their path, and %TARGET stands for the option
# that loads that plugin. A lit.cfg.py in FOLDER may add to these settings.
function(ferrule_add_lit_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" DIRECTORY PLUGINS)
  if(NOT arg_DIRECTORY OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: ferrule_add_lit_tests(NAME DIRECTORY FOLDER [PLUGINS TARGET...])")
  endif()
  find_program(Ferrule_LIT NAMES lit llvm-lit HINTS "${Ferrule_LLVM_TOOLS_DIR}")
  find_program(Ferrule_FILECHECK FileCheck HINTS "${Ferrule_LLVM_TOOLS_DIR}")
  if(NOT Ferrule_LIT OR NOT Ferrule_FILECHECK)
    message(FATAL_ERROR "The tests need LLVM's lit and FileCheck. Install them (llvm-22-tools), "
      "or set Ferrule_LIT and Ferrule_FILECHECK.")
  endif()

  # One setting on each line, so that no path needs quoting as Python.
  get_filename_component(source_dir "${arg_DIRECTORY}" ABSOLUTE)
  set(settings "${name}\n${source_dir}\n${Ferrule_TOOLS_DIR}\n${Ferrule_FILECHECK}\n")
  foreach(plugin ${arg_PLUGINS})
    string(APPEND settings "${plugin}=$<TARGET_FILE:${plugin}>\n")
  endforeach()
  set(suite "${CMAKE_CURRENT_BINARY_DIR}/${name}.lit")
  file(GENERATE OUTPUT "${suite}/settings.txt" CONTENT "${settings}")
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/lit.site.cfg.py.in" "${suite}/lit.site.cfg.py"
    COPYONLY)

  add_test(NAME ${name} COMMAND "${Ferrule_LIT}" -sv "${suite}")
  add_custom_target(${name} COMMAND "${Ferrule_LIT}" -sv "${suite}" DEPENDS ${arg_PLUGINS}
    USES_TERMINAL VERBATIM)
endfunction()
