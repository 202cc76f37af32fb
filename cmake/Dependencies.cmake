# Gathers other people's libraries in the interface targets `dependencies` and `allocator`.

set(PT2ONNX_LIBRARIES auto CACHE STRING "system, source, or auto: the system's if it has them all")
set_property(CACHE PT2ONNX_LIBRARIES PROPERTY STRINGS auto system source)
if(NOT PT2ONNX_LIBRARIES MATCHES "^(auto|system|source)$")
  message(FATAL_ERROR "PT2ONNX_LIBRARIES is `${PT2ONNX_LIBRARIES}`, and must be auto, system or source")
endif()

# A wheel carries the licences of what it contains. The arguments are patterns of files.
function(add_licences library)
  file(GLOB files ${ARGN})
  if(SKBUILD)
    install(FILES ${files} DESTINATION "${SKBUILD_METADATA_DIR}/licenses/${library}")
  endif()
endfunction()

include(Cache)
include(Libonnx)
include(SystemLibraries)
include(SourceLibraries)

add_library(dependencies INTERFACE)
target_link_libraries(dependencies INTERFACE libonnx)

if(NOT PT2ONNX_LIBRARIES STREQUAL "source")
  find_system_libraries(has_all)
endif()
locate_onnx_package()
if(has_all)
  use_system_libraries()
else()
  use_source_libraries()
endif()

# Only for the command: a library must leave its host's allocator alone, and the sanitizers bring their own.
add_library(allocator INTERFACE)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  find_library(jemalloc_LIBRARY NAMES libjemalloc_pic.a jemalloc)
  if(PT2ONNX_LIBRARIES STREQUAL "system")
    require("${jemalloc_LIBRARY}" jemalloc libjemalloc-dev)
  endif()
  if(jemalloc_LIBRARY)
    target_link_libraries(allocator INTERFACE "${jemalloc_LIBRARY}" ${CMAKE_DL_LIBS})
    add_licences(jemalloc /usr/share/doc/libjemalloc-dev/copyright)
  endif()
endif()

find_package(Threads REQUIRED)
target_link_libraries(dependencies INTERFACE Threads::Threads)
