# Defaults that must be set before project(). CC, CXX and cache entries override them.

function(ferrule_default_compiler language variable program)
  if(NOT CMAKE_${language}_COMPILER AND NOT DEFINED ENV{${variable}} AND NOT CMAKE_TOOLCHAIN_FILE)
    find_program(found ${program} NO_CACHE)
    if(found)
      set(CMAKE_${language}_COMPILER ${found} CACHE FILEPATH "${language} compiler")
    endif()
  endif()
endfunction()

ferrule_default_compiler(C CC clang-22)
ferrule_default_compiler(CXX CXX clang++-22)

find_program(FERRULE_CCACHE ccache)
if(FERRULE_CCACHE)
  foreach(language C CXX)
    if(NOT DEFINED CMAKE_${language}_COMPILER_LAUNCHER)
      # With a base folder, checkouts in different places share their results.
      set(CMAKE_${language}_COMPILER_LAUNCHER
        env CCACHE_BASEDIR=${CMAKE_CURRENT_SOURCE_DIR} ${FERRULE_CCACHE})
    endif()
  endforeach()
endif()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug")
endif()
