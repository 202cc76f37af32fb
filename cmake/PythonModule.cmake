# The extension module pt2onnx._core. The target `python` also links it into the source package, for use in place.
file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS python/bindings/*.cc)
if(NOT binding_sources)
  return()
endif()

find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
require("${Python_Development.Module_FOUND}" "Python's headers" python3-dev)
if(NOT nanobind_DIR)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

# nanobind's own code keeps to the stable ABI only from Python 3.12 on. For earlier versions it stays outside the module,
# in the package nanobind-backend.
if(SKBUILD_SABI_VERSION AND SKBUILD_SABI_VERSION VERSION_LESS 3.12)
  set(abi BACKEND_MODULE nanobind_backend)
elseif(SKBUILD_SABI_VERSION)
  set(abi STABLE_ABI)
endif()
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${abi} ${binding_sources})
group_by_folder(_core)
# GCC mistakes nanobind's way with an empty std::optional for a read of its value.
target_compile_options(_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
foreach(target nanobind-static nanobind-static-abi3)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
    add_licences(robin-map "${NB_DIR}/ext/robin_map/include/tsl/robin_growth_policy.h")  # It ships no other copy.
  endif()
endforeach()
add_licences(nanobind "${NB_DIR}-*.dist-info/licenses/*")
target_link_libraries(_core PRIVATE library internals ${PT2ONNX_MODULE_RUNTIME})
# The onnx package, in the same process, has a libonnx of its own.
target_link_options(_core PRIVATE ${hide_libraries})

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION pt2onnx)
else()
  set_target_properties(_core PROPERTIES EXCLUDE_FROM_ALL ON)
  add_custom_target(python COMMAND "${CMAKE_COMMAND}" -E create_symlink "$<TARGET_FILE:_core>"
                                   "${PROJECT_SOURCE_DIR}/python/pt2onnx/$<TARGET_FILE_NAME:_core>" VERBATIM)
endif()
