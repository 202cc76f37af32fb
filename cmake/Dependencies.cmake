# Finds the system libraries and gathers them in the interface target `dependencies`.

function(require_header header name package)
  find_path(${name}_INCLUDE_DIR ${header})
  require("${${name}_INCLUDE_DIR}" ${name} ${package})
  target_include_directories(dependencies SYSTEM INTERFACE "${${name}_INCLUDE_DIR}")
endfunction()

# Executables take the static library, which spares the loader's time at every start. Distributions do not build
# all of those as position-independent code, so shared objects take the shared one.
function(require_library header name package)
  require_header(${header} ${name} ${package})
  find_library(${name}_SHARED_LIBRARY ${name})
  find_library(${name}_STATIC_LIBRARY NAMES lib${name}.a ${name})
  require("${${name}_SHARED_LIBRARY}" ${name} ${package})
  set(is_executable "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
  target_link_libraries(dependencies
                        INTERFACE "$<IF:${is_executable},${${name}_STATIC_LIBRARY},${${name}_SHARED_LIBRARY}>")
endfunction()

add_library(dependencies INTERFACE)
target_link_libraries(dependencies INTERFACE libonnx)

require_header(CLI/CLI.hpp CLI11 libcli11-dev)
require_header(rapidjson/reader.h RapidJSON rapidjson-dev)
require_header(fmt/core.h fmt libfmt-dev)
require_library(google/protobuf/message_lite.h protobuf-lite libprotobuf-dev)
require_library(minizip/unzip.h minizip libminizip-dev)
require_library(zlib.h z zlib1g-dev)
require_library(libdeflate.h deflate libdeflate-dev)

# Only for the command: a library must leave its host's allocator alone, and the sanitizers bring their own.
add_library(allocator INTERFACE)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  find_library(jemalloc_LIBRARY NAMES libjemalloc_pic.a jemalloc)
  require("${jemalloc_LIBRARY}" jemalloc libjemalloc-dev)
  target_link_libraries(allocator INTERFACE "${jemalloc_LIBRARY}" ${CMAKE_DL_LIBS})
endif()

find_package(Protobuf QUIET)
require("${Protobuf_PROTOC_EXECUTABLE}" protoc protobuf-compiler)
include(Libonnx)

find_package(Threads REQUIRED)
target_link_libraries(dependencies INTERFACE Threads::Threads)
