# What a wheel or `cmake --install` delivers.
if(SKBUILD)
  install(TARGETS cli RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# A shared library shows only the public API, so our libonnx cannot clash with one in the user's program.
add_library(pt2onnx_shared SHARED $<TARGET_OBJECTS:library>)
target_link_libraries(pt2onnx_shared PRIVATE dependencies)
target_link_options(pt2onnx_shared PRIVATE ${hide_libraries} $<$<PLATFORM_ID:Linux>:LINKER:--no-undefined>)
target_include_directories(pt2onnx_shared INTERFACE "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_compile_features(pt2onnx_shared INTERFACE cxx_std_17)
set_target_properties(pt2onnx_shared PROPERTIES OUTPUT_NAME pt2onnx EXPORT_NAME pt2onnx VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/pt2onnx")
write_basic_package_version_file(pt2onnxConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS cli)
install(TARGETS pt2onnx_shared EXPORT pt2onnx)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT pt2onnx NAMESPACE pt2onnx:: FILE pt2onnxConfig.cmake DESTINATION "${package_dir}")
install(FILES "${PROJECT_BINARY_DIR}/pt2onnxConfigVersion.cmake" DESTINATION "${package_dir}")
