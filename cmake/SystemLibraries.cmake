# The libraries as a Linux distribution has them. Each is named with its Debian package.

# What is missing is an error if the system's libraries were asked for, and otherwise leaves `has_all` off.
macro(expect found name package)
  if(PT2ONNX_LIBRARIES STREQUAL "system")
    require("${found}" ${name} ${package})
  elseif("${found}" MATCHES "^$|NOTFOUND$")
    message(STATUS "The system lacks ${name} (${package})")
    set(has_all OFF)
  endif()
endmacro()

macro(expect_header header name package)
  find_path(${name}_INCLUDE_DIR ${header})
  expect("${${name}_INCLUDE_DIR}" ${name} ${package})
  list(APPEND folders "${${name}_INCLUDE_DIR}")
  list(APPEND packages ${package})
endmacro()

# Executables take the static library, which spares the loader's time at every start. Distributions do not build
# all of those as position-independent code, so shared objects take the shared one.
macro(expect_library header name package)
  expect_header(${header} ${name} ${package})
  find_library(${name}_SHARED_LIBRARY ${name})
  find_library(${name}_STATIC_LIBRARY NAMES lib${name}.a ${name})
  expect("${${name}_SHARED_LIBRARY}" ${name} ${package})
  list(APPEND libraries
       "$<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,${${name}_STATIC_LIBRARY},${${name}_SHARED_LIBRARY}>")
endmacro()

function(find_system_libraries result)
  set(has_all ON)
  expect_header(CLI/CLI.hpp CLI11 libcli11-dev)
  expect_header(rapidjson/reader.h RapidJSON rapidjson-dev)
  expect_header(fmt/core.h fmt libfmt-dev)
  expect_library(google/protobuf/message_lite.h protobuf-lite libprotobuf-dev)
  expect_library(minizip/unzip.h minizip libminizip-dev)
  expect_library(zlib.h z zlib1g-dev)
  expect_library(libdeflate.h deflate libdeflate-dev)
  find_package(Protobuf QUIET)
  expect("${Protobuf_PROTOC_EXECUTABLE}" protoc protobuf-compiler)
  # From version 22 on, which calls itself 4.22, it also needs Abseil.
  if(PT2ONNX_LIBRARIES STREQUAL "auto"
     AND (Protobuf_VERSION VERSION_GREATER_EQUAL 4 OR CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux"))
    set(has_all OFF)
  endif()

  set(${result} ${has_all} PARENT_SCOPE)
  set(system_folders ${folders} PARENT_SCOPE)
  set(system_libraries ${libraries} PARENT_SCOPE)
  set(system_packages ${packages} PARENT_SCOPE)
  set(Protobuf_VERSION ${Protobuf_VERSION} PARENT_SCOPE)
endfunction()

function(use_system_libraries)
  target_include_directories(dependencies SYSTEM INTERFACE ${system_folders})
  target_link_libraries(dependencies INTERFACE ${system_libraries})
  foreach(package IN LISTS system_packages)
    add_licences(${package} /usr/share/doc/${package}/copyright)
  endforeach()
  digest(key "${onnx_recipe} ${Protobuf_VERSION} ${CMAKE_SYSTEM_PROCESSOR}")
  set(prefix "${PT2ONNX_CACHE_DIR}/libonnx-${onnx_version}-${key}")
  build_once("${prefix}" libonnx OPTIONS ${onnx_options})
  import_libonnx("${prefix}")
endfunction()
