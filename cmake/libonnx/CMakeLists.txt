# The part of libonnx that pt2onnx uses: protos, the default domain's schemas, the checker and shape inference.
# cmake/Libonnx.cmake builds this project once per machine, from the sources in the `onnx` Python package.
cmake_minimum_required(VERSION 3.22)
project(libonnx LANGUAGES CXX)

find_package(Protobuf REQUIRED)

set(source "${ONNX_PACKAGE_DIR}")
set(generated "${CMAKE_BINARY_DIR}/onnx")

# Headers are copied, so that the installed library outlives the Python environment it came from.
file(COPY "${source}/" DESTINATION "${generated}" FILES_MATCHING PATTERN "*.h" PATTERN "*.proto"
     PATTERN backend EXCLUDE PATTERN reference EXCLUDE PATTERN __pycache__ EXCLUDE)
execute_process(COMMAND "${Protobuf_PROTOC_EXECUTABLE}" --cpp_out=. onnx/onnx-ml.proto onnx/onnx-data.proto
                        onnx/onnx-operators-ml.proto
                WORKING_DIRECTORY "${CMAKE_BINARY_DIR}" COMMAND_ERROR_IS_FATAL ANY)

# Registering every schema takes longer than most conversions. This list lets pt2onnx build only those it asks for.
file(READ "${source}/defs/operator_sets.h" operator_sets)
string(REGEX MATCHALL "class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME\\(Onnx, [0-9]+, [A-Za-z0-9]+\\)" schemas
       "${operator_sets}")
list(TRANSFORM schemas REPLACE ".*Onnx, ([0-9]+), ([A-Za-z0-9]+).*" "ONNX_SCHEMA(\\2, \\1)\n")
list(REMOVE_DUPLICATES schemas)
file(WRITE "${generated}/schema_list.inc" ${schemas})

file(GLOB operators "${source}/defs/*/*.cc")
list(FILTER operators EXCLUDE REGEX "/defs/(preview|traditionalml|training)/")
file(GLOB core "${source}/defs/*.cc")
# The schemas' function bodies refer to the inliner, and that to the version converter. Neither is ever run.
file(GLOB referenced "${source}/inliner/*.cc" "${source}/version_converter/*.cc")

add_library(operators OBJECT ${operators} ${referenced} "${source}/common/interned_strings.cc"
            "${source}/common/ir_pb_converter.cc")
add_library(onnx STATIC $<TARGET_OBJECTS:operators> ${core} "${source}/checker.cc"
            "${source}/shape_inference/implementation.cc" "${source}/common/assertions.cc"
            "${source}/common/status.cc" "${generated}/onnx-ml.pb.cc" "${generated}/onnx-data.pb.cc")
set_source_files_properties("${generated}/onnx-ml.pb.cc" "${generated}/onnx-data.pb.cc"
                            PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
foreach(target operators onnx)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE "${CMAKE_BINARY_DIR}" ${Protobuf_INCLUDE_DIRS})
  target_compile_definitions(${target} PRIVATE ${ONNX_DEFINITIONS})
  target_compile_options(${target} PRIVATE -w -ffunction-sections -fdata-sections "-ffile-prefix-map=${source}=onnx"
                         "-ffile-prefix-map=${CMAKE_BINARY_DIR}/=")
  target_precompile_headers(${target} PRIVATE <onnx/defs/schema.h> <onnx/defs/function.h>)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                        VISIBILITY_INLINES_HIDDEN ON)
endforeach()
target_compile_options(onnx PRIVATE -O2)
# Schema definitions are long, straight and run once: inlining them costs minutes to compile and gains little.
target_compile_options(operators PRIVATE -Og)

install(TARGETS onnx ARCHIVE DESTINATION lib)
install(DIRECTORY "${generated}" DESTINATION include FILES_MATCHING PATTERN "*.h" PATTERN "*.inc")
