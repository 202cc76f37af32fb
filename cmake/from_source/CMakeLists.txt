# The parts of other libraries that pt2onnx uses, as static libraries and headers under one prefix.
# cmake/SourceLibraries.cmake builds this project once for each compiler.
cmake_minimum_required(VERSION 3.22)
project(libraries LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options(-w -ffunction-sections -fdata-sections $<$<BOOL:${OPTIMIZE}>:-O2> $<$<BOOL:${MINGW}>:-Wa,-mbig-obj>)
add_compile_definitions(NDEBUG)

install(DIRECTORY "${cli11_source}/include/" "${fmt_source}/include/" "${rapidjson_source}/include/" DESTINATION include)

# RapidJSON's last release has an unused operator that assigns to a constant, which GCC 14 and Clang 19 reject.
file(READ "${rapidjson_source}/include/rapidjson/document.h" document)
string(REPLACE "{ s = rhs.s; length = rhs.length; }" "= delete;" document "${document}")
file(WRITE "${CMAKE_BINARY_DIR}/mended/rapidjson/document.h" "${document}")
install(CODE "file(COPY_FILE \"${CMAKE_BINARY_DIR}/mended/rapidjson/document.h\"
                   \"${CMAKE_INSTALL_PREFIX}/include/rapidjson/document.h\")")

set(minizip "${zlib_source}/contrib/minizip")
file(GLOB zlib "${zlib_source}/*.c")
list(FILTER zlib EXCLUDE REGEX "/gz[a-z]+\\.c$")
file(GLOB_RECURSE libdeflate "${libdeflate_source}/lib/*.c")
add_library(compression STATIC ${zlib} ${libdeflate} "${minizip}/ioapi.c" "${minizip}/unzip.c" "${minizip}/zip.c")
target_include_directories(compression PRIVATE "${zlib_source}" "${libdeflate_source}")
target_compile_options(compression PRIVATE -O2 "-ffile-prefix-map=${zlib_source}=zlib")
target_compile_definitions(compression PRIVATE NOCRYPT NOUNCRYPT)
install(TARGETS compression ARCHIVE DESTINATION lib)
install(FILES "${zlib_source}/zlib.h" "${zlib_source}/zconf.h" "${libdeflate_source}/libdeflate.h" DESTINATION include)
install(FILES "${minizip}/ioapi.h" "${minizip}/unzip.h" "${minizip}/zip.h" DESTINATION include/minizip)

set(protobuf_BUILD_TESTS OFF CACHE BOOL "")
set(protobuf_BUILD_PROTOC_BINARIES OFF CACHE BOOL "")
set(protobuf_INSTALL OFF CACHE BOOL "")
set(protobuf_WITH_ZLIB OFF CACHE BOOL "")
add_subdirectory("${protobuf_source}" protobuf EXCLUDE_FROM_ALL)
set_target_properties(libprotobuf-lite PROPERTIES EXCLUDE_FROM_ALL OFF)
target_compile_options(libprotobuf-lite PRIVATE "-ffile-prefix-map=${protobuf_source}=protobuf")
install(FILES "$<TARGET_FILE:libprotobuf-lite>" DESTINATION lib RENAME libprotobuf-lite.a)
install(DIRECTORY "${protobuf_source}/src/google" DESTINATION include FILES_MATCHING PATTERN "*.h" PATTERN "*.inc"
        PATTERN compiler EXCLUDE PATTERN util EXCLUDE)

# These answer libonnx's search for protobuf.
set(Protobuf_INCLUDE_DIR "${protobuf_source}/src" CACHE PATH "")
set(Protobuf_LIBRARY libprotobuf-lite CACHE STRING "")
add_subdirectory(../libonnx libonnx)
if(NOT OPTIMIZE)
  target_compile_options(onnx PRIVATE -O0)
  target_compile_options(operators PRIVATE -O0)
endif()

# A cross compiler's file system tells this name from windows.h.
if(MINGW AND NOT CMAKE_HOST_WIN32)
  file(WRITE "${CMAKE_BINARY_DIR}/spellings/Windows.h" "#include <windows.h>\n")
  set_source_files_properties("${ONNX_PACKAGE_DIR}/checker.cc" TARGET_DIRECTORY onnx
                              PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_BINARY_DIR}/spellings")
endif()

# The older C library of Windows lacks this, which the parser calls only for a number outside the range of floats.
include(CheckSymbolExists)
check_symbol_exists(_strtof_l stdlib.h HAS_STRTOF_L)
if(MINGW AND NOT HAS_STRTOF_L)
  target_compile_options(onnx PRIVATE "-D_strtof_l(text,end,locale)=__mingw_strtof(text,end)")
endif()
