# Other people's libraries take minutes to compile and never change, so they are built on first use into a per-user
# cache that every preset, checkout and wheel build shares.

if(DEFINED ENV{XDG_CACHE_HOME})
  set(user_cache "$ENV{XDG_CACHE_HOME}")
elseif(DEFINED ENV{LOCALAPPDATA})
  file(TO_CMAKE_PATH "$ENV{LOCALAPPDATA}" user_cache)
elseif(DEFINED ENV{HOME})
  set(user_cache "$ENV{HOME}/.cache")
else()
  set(user_cache "${PROJECT_BINARY_DIR}")
endif()
set(PT2ONNX_CACHE_DIR "${user_cache}/pt2onnx" CACHE PATH "Where the builds of other libraries are kept")

# Installs a project under `prefix`, unless that exists. It is whole or absent, even with several builds at once.
function(build_once prefix project)
  cmake_parse_arguments(PARSE_ARGV 2 build "" "" OPTIONS)
  file(LOCK "${prefix}.lock" GUARD FUNCTION)
  if(EXISTS "${prefix}")
    return()
  endif()
  message(STATUS "Building ${prefix} (once; a few minutes)")
  set(jobs "$ENV{CMAKE_BUILD_PARALLEL_LEVEL}")
  if(NOT jobs)
    cmake_host_system_information(RESULT jobs QUERY NUMBER_OF_LOGICAL_CORES)
  endif()
  set(build "${prefix}.build")
  file(REMOVE_RECURSE "${build}")
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${project}" -B "${build}" -G "${CMAKE_GENERATOR}"
            -Wno-dev --no-warn-unused-cli "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}"
            "-DCMAKE_INSTALL_PREFIX=${build}/installed" ${build_OPTIONS}
    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "${CMAKE_COMMAND}" --build "${build}" --parallel ${jobs} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "${CMAKE_COMMAND}" --install "${build}" OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME "${build}/installed" "${prefix}")
  file(REMOVE_RECURSE "${build}")
endfunction()

# A short name for all that a build depends on.
function(digest result text)
  string(SHA256 text "${text}")
  string(SUBSTRING "${text}" 0 12 text)
  set(${result} ${text} PARENT_SCOPE)
endfunction()
