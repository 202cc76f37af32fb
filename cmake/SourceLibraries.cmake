# The libraries compiled from their sources, with this build's compiler, by the project in from_source/.

set(PT2ONNX_SOURCES "$ENV{PT2ONNX_SOURCES}" CACHE PATH "A folder with the sources of libraries, each under its name")

function(download_once folder url sha256)
  file(LOCK "${folder}.lock" GUARD FUNCTION)
  if(EXISTS "${folder}")
    return()
  endif()
  message(STATUS "Downloading ${url}")
  set(work "${folder}.download")
  file(REMOVE_RECURSE "${work}")
  file(DOWNLOAD "${url}" "${work}/archive" TLS_VERIFY ON INACTIVITY_TIMEOUT 60 STATUS status)
  list(POP_FRONT status failure)
  if(NOT failure)
    file(SHA256 "${work}/archive" found)
    if(NOT found STREQUAL sha256)
      set(failure ON)
      set(status "its SHA-256 is ${found}, and should be ${sha256}")
    endif()
  endif()
  if(failure)
    file(REMOVE_RECURSE "${work}")
    message(FATAL_ERROR "Cannot download ${url}: ${status}\n"
                        "Install the system's libraries, or set PT2ONNX_SOURCES; see docs/install.md.")
  endif()
  file(ARCHIVE_EXTRACT INPUT "${work}/archive" DESTINATION "${work}/unpacked")
  file(GLOB top LIST_DIRECTORIES ON "${work}/unpacked/*")
  file(RENAME "${top}" "${folder}")
  file(REMOVE_RECURSE "${work}")
endfunction()

# Sets `<name>_source`, and adds to `options` and `recipe`. The header tells one version from another.
function(find_source name header url sha256)
  set(folder "${PT2ONNX_SOURCES}/${name}")
  if(NOT PT2ONNX_SOURCES OR NOT EXISTS "${folder}")
    digest(key ${sha256})
    set(folder "${PT2ONNX_CACHE_DIR}/downloads/${name}-${key}")
    download_once("${folder}" ${url} ${sha256})
  endif()
  file(SHA256 "${folder}/${header}" version)
  set(${name}_source "${folder}" PARENT_SCOPE)
  set(options "${options};-D${name}_source=${folder}" PARENT_SCOPE)
  set(recipe "${recipe} ${version}" PARENT_SCOPE)
  add_licences(${name} "${folder}/LICENSE*" "${folder}/license.txt" "${folder}/COPYING")
endfunction()

# protoc runs on this machine, whatever the build is for, and must be of the library's own version.
function(find_protoc result)
  file(STRINGS "${protobuf_source}/version.json" version REGEX "\"cpp\"")
  string(REGEX MATCH "[0-9][0-9.]+" version "${version}")
  find_program(protoc protoc NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
  execute_process(COMMAND "${protoc}" --version OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT found STREQUAL "libprotoc ${version}")
    set(prefix "${PT2ONNX_CACHE_DIR}/protoc-${version}-${CMAKE_HOST_SYSTEM_PROCESSOR}")
    build_once("${prefix}" protoc OPTIONS "-Dprotobuf_source=${protobuf_source}")
    file(GLOB protoc "${prefix}/bin/protoc*")
  endif()
  set(${result} "${protoc}" PARENT_SCOPE)
endfunction()

function(use_source_libraries)
  set(options "${onnx_options}")
  file(SHA256 "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/from_source/CMakeLists.txt" recipe)
  find_source(cli11 include/CLI/Version.hpp https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
              f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)
  find_source(fmt include/fmt/format.h https://github.com/fmtlib/fmt/releases/download/11.2.0/fmt-11.2.0.zip
              203eb4e8aa0d746c62d8f903df58e0419e3751591bb53ff971096eaa0ebd4ec3)
  find_source(libdeflate libdeflate.h https://github.com/ebiggers/libdeflate/archive/refs/tags/v1.25.tar.gz
              d11473c1ad4c57d874695e8026865e38b47116bbcb872bfc622ec8f37a86017d)
  find_source(protobuf version.json https://github.com/protocolbuffers/protobuf/archive/refs/tags/v3.21.12.tar.gz
              930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53)
  find_source(rapidjson include/rapidjson/rapidjson.h https://github.com/Tencent/rapidjson/archive/refs/tags/v1.1.0.tar.gz
              bf7ced29704a1e696fbccf2a2b4ea068e7774fa37f6d7dd4039d0787f8bed98e)
  find_source(zlib zlib.h https://github.com/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz
              9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23)
  find_protoc(protoc)

  foreach(name CMAKE_TOOLCHAIN_FILE CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS CMAKE_OSX_ARCHITECTURES
               CMAKE_OSX_DEPLOYMENT_TARGET CMAKE_OSX_SYSROOT)
    if(${name})
      string(REPLACE ";" "\\;" value "${${name}}")
      string(APPEND options ";-D${name}=${value}")
      if(NOT name STREQUAL "CMAKE_TOOLCHAIN_FILE")  # Its path differs between checkouts.
        string(APPEND recipe " ${${name}}")
      endif()
    endif()
  endforeach()
  string(COMPARE NOTEQUAL "${CMAKE_BUILD_TYPE}" Debug optimize)
  digest(key "${recipe} ${onnx_recipe} ${onnx_version} ${CMAKE_CXX_COMPILER_VERSION} ${optimize}")
  set(prefix "${PT2ONNX_CACHE_DIR}/libraries-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}-${key}")
  build_once("${prefix}" from_source OPTIONS ${options} "-DProtobuf_PROTOC_EXECUTABLE=${protoc}" -DOPTIMIZE=${optimize})

  import_libonnx("${prefix}")
  target_link_libraries(dependencies INTERFACE "${prefix}/lib/libprotobuf-lite.a" "${prefix}/lib/libcompression.a")
  set_target_properties(libonnx PROPERTIES INTERFACE_LINK_LIBRARIES "${prefix}/lib/libprotobuf-lite.a")
endfunction()
