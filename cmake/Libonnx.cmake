# libonnx is compiled from the sources in the `onnx` Python package, by the project in libonnx/.

set(onnx_definitions NDEBUG ONNX_ML=1 ONNX_NAMESPACE=onnx ONNX_USE_LITE_PROTO=1 __ONNX_NO_DOC_STRINGS
    __ONNX_DISABLE_STATIC_REGISTRATION)

# Sets `onnx_version`, `onnx_options` for that project, and `onnx_recipe`, without the cost of importing the package.
function(locate_onnx_package)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "from importlib.metadata import distribution as d; o = d('onnx'); print(o.version, o.locate_file('onnx'), sep=';')"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT found MATCHES "^(1\\.24\\.[0-9]+);(.*)$")
    message(FATAL_ERROR "libonnx is built from the sources in the onnx 1.24 Python package. Install it with:\n"
                        "  ${Python_EXECUTABLE} -m pip install 'onnx==1.24.*'")
  endif()
  set(version "${CMAKE_MATCH_1}")
  file(TO_CMAKE_PATH "${CMAKE_MATCH_2}" package)
  string(REPLACE ";" "\\;" definitions "${onnx_definitions}")
  file(SHA256 "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/libonnx/CMakeLists.txt" recipe)
  set(onnx_version "${version}" PARENT_SCOPE)
  set(onnx_options "-DONNX_PACKAGE_DIR=${package};-DONNX_DEFINITIONS=${definitions}" PARENT_SCOPE)
  set(onnx_recipe "${recipe} ${onnx_definitions}" PARENT_SCOPE)
  add_licences(onnx "${package}-${version}.dist-info/licenses/*")
endfunction()

function(import_libonnx prefix)
  add_library(libonnx STATIC IMPORTED)
  set_target_properties(libonnx PROPERTIES IMPORTED_LOCATION "${prefix}/lib/libonnx.a"
                        INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
                        INTERFACE_COMPILE_DEFINITIONS "${onnx_definitions}")
endfunction()
