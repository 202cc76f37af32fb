# Defines the imported target `libonnx`. The library takes minutes to compile and never changes, so it is built on
# first use into a per-user cache that every preset, checkout and wheel build shares.

if(DEFINED ENV{XDG_CACHE_HOME})
  set(user_cache "$ENV{XDG_CACHE_HOME}")
elseif(DEFINED ENV{HOME})
  set(user_cache "$ENV{HOME}/.cache")
else()
  set(user_cache "${PROJECT_BINARY_DIR}")
endif()
set(PT2ONNX_CACHE_DIR "${user_cache}/pt2onnx" CACHE PATH "Where the libonnx build is kept")

set(onnx_definitions NDEBUG ONNX_ML=1 ONNX_NAMESPACE=onnx ONNX_USE_LITE_PROTO=1 __ONNX_NO_DOC_STRINGS
    __ONNX_DISABLE_STATIC_REGISTRATION)

# Sets `onnx_version` and `onnx_package_dir`, without the cost of importing the package.
function(locate_onnx_package)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "from importlib.metadata import distribution as d; o = d('onnx'); print(o.version, o.locate_file('onnx'), sep=';')"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT found MATCHES "^(1\\.24\\.[0-9]+);(.*)$")
    message(FATAL_ERROR "libonnx is built from the sources in the onnx 1.24 Python package. Install it with:\n"
                        "  ${Python_EXECUTABLE} -m pip install 'onnx==1.24.*'")
  endif()
  set(onnx_version "${CMAKE_MATCH_1}" PARENT_SCOPE)
  set(onnx_package_dir "${CMAKE_MATCH_2}" PARENT_SCOPE)
endfunction()

function(build_libonnx prefix)
  file(LOCK "${prefix}.lock" GUARD FUNCTION)
  if(EXISTS "${prefix}")
    return()
  endif()
  message(STATUS "Building libonnx ${onnx_version} into ${prefix} (once; a few minutes)")
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  set(build "${prefix}.build")
  file(REMOVE_RECURSE "${build}")
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/libonnx" -B "${build}" -G "${CMAKE_GENERATOR}"
            "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}" "-DCMAKE_INSTALL_PREFIX=${build}/installed"
            "-DONNX_PACKAGE_DIR=${onnx_package_dir}" "-DONNX_DEFINITIONS=${onnx_definitions}"
    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "${CMAKE_COMMAND}" --build "${build}" --parallel ${cores} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "${CMAKE_COMMAND}" --install "${build}" OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME "${build}/installed" "${prefix}")
  file(REMOVE_RECURSE "${build}")
endfunction()

locate_onnx_package()
file(SHA256 "${CMAKE_CURRENT_LIST_DIR}/libonnx/CMakeLists.txt" recipe)
string(SHA256 recipe "${recipe} ${onnx_definitions} ${Protobuf_VERSION} ${CMAKE_SYSTEM_PROCESSOR}")
string(SUBSTRING "${recipe}" 0 12 recipe)
set(libonnx_prefix "${PT2ONNX_CACHE_DIR}/libonnx-${onnx_version}-${recipe}")
build_libonnx("${libonnx_prefix}")

add_library(libonnx STATIC IMPORTED)
set_target_properties(libonnx PROPERTIES IMPORTED_LOCATION "${libonnx_prefix}/lib/libonnx.a"
                      INTERFACE_INCLUDE_DIRECTORIES "${libonnx_prefix}/include"
                      INTERFACE_COMPILE_DEFINITIONS "${onnx_definitions}")
