# The extension module pt2onnx._core. The target `python` also links it into the source package, for use in place.
file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS python/bindings/*.cc)
if(NOT binding_sources)
  return()
endif()

find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
require("${Python_Development.Module_FOUND}" "Python's headers" python3-dev)
if(NOT nanobind_DIR)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
group_by_folder(_core)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_link_libraries(_core PRIVATE library internals)
# The onnx package, in the same process, has a libonnx of its own.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION pt2onnx)
else()
  set_target_properties(_core PROPERTIES EXCLUDE_FROM_ALL ON)
  add_custom_target(python COMMAND "${CMAKE_COMMAND}" -E create_symlink "$<TARGET_FILE:_core>"
                                   "${PROJECT_SOURCE_DIR}/python/pt2onnx/$<TARGET_FILE_NAME:_core>" VERBATIM)
endif()
