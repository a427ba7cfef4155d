# What pip installs besides the Python sources and modules.

set(libraries ferrule ferrule-rt ferrule-sim)
set(programs ferrule-compile ferrule-lsp ferrule-opt ferrule-query ferrule-reduce ferrule-run)
add_dependencies(ferrule-python ${libraries} ${programs})

set_target_properties(${libraries} PROPERTIES INSTALL_RPATH "$ORIGIN")
set_target_properties(${programs} PROPERTIES INSTALL_RPATH "$ORIGIN/..")
install(TARGETS ${libraries} ${programs}
  LIBRARY DESTINATION ferrule COMPONENT python
  RUNTIME DESTINATION ferrule/bin COMPONENT python)
install(FILES ${PROJECT_SOURCE_DIR}/python/_ferrule_launcher.py DESTINATION . COMPONENT python)

# The licences of what is linked in.
if(FERRULE_STATIC_LLVM)
  foreach(package llvm-22-dev libmlir-22-dev libzstd-dev libstdc++6)
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION ferrule/licenses RENAME ${package}.txt
      COMPONENT python OPTIONAL)
  endforeach()
endif()
