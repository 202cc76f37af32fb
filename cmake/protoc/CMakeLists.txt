# The compiler of .proto files, for a machine that lacks the right version. It runs once, so it is not optimised.
cmake_minimum_required(VERSION 3.22)
project(protoc LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(protobuf_BUILD_TESTS OFF CACHE BOOL "")
set(protobuf_INSTALL OFF CACHE BOOL "")
set(protobuf_WITH_ZLIB OFF CACHE BOOL "")
add_compile_options(-w)
add_subdirectory("${protobuf_source}" protobuf EXCLUDE_FROM_ALL)
set_target_properties(protoc PROPERTIES EXCLUDE_FROM_ALL OFF)
install(PROGRAMS "$<TARGET_FILE:protoc>" DESTINATION bin)
