cmake_minimum_required(VERSION 3.22)
project(pt2onnx VERSION 0.1.0 DESCRIPTION "A compiler from PyTorch to ONNX" LANGUAGES CXX)

option(PT2ONNX_TESTS "Define the C++ tests (targets `tests` and `test_<folder>`)" OFF)
option(PT2ONNX_PYTHON "Define the Python extension module (target `python`)" OFF)
option(PT2ONNX_FAST_REBUILD "Trade checks of includes for the shortest edit-build-run loop (Clang only)" OFF)
set(Python_EXECUTABLE "${PROJECT_SOURCE_DIR}/.venv/bin/python" CACHE FILEPATH "A Python that has the onnx package")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Dependencies)
include(Compiler)
include(EmbedText)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cc)
file(GLOB_RECURSE data_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/src" src/*.txt)
embed_text("${PROJECT_SOURCE_DIR}/src" "${PROJECT_BINARY_DIR}/generated" ${data_files})
configure_file(cmake/version.h.in generated/support/version.h)

# What the library's own code, its tests and its bindings compile against. Users see only include/.
add_library(internals INTERFACE)
target_include_directories(internals INTERFACE include src "${PROJECT_BINARY_DIR}/generated")
target_link_libraries(internals INTERFACE dependencies)

add_library(library STATIC ${library_sources})
target_link_libraries(library PRIVATE internals)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(cli ${cli_sources})
target_link_libraries(cli PRIVATE library internals)
set_target_properties(cli PROPERTIES OUTPUT_NAME pt2onnx)
set_target_properties(library PROPERTIES OUTPUT_NAME pt2onnx)

if(NOT PT2ONNX_FAST_REBUILD)
  include(Install)
endif()
if(PT2ONNX_PYTHON)
  include(PythonModule)
endif()
if(PT2ONNX_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
