# Linux with glibc 2.28 or later, with the tools that scripts/build-distributions puts in $PT2ONNX_MANYLINUX.
set(tools "$ENV{PT2ONNX_MANYLINUX}")
set(CMAKE_C_COMPILER "${tools}/compiler/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "${tools}/compiler/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-g++")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc")

# The module shares exceptions with nanobind's backend, so both must use the system's libstdc++, which may be as old
# as GCC 8's. It is linked against that one first, and takes from the compiler's static library only what that lacks.
set(PT2ONNX_MODULE_RUNTIME "${tools}/runtime/lib/libstdc++.so.6" -static-libstdc++)
set(jemalloc_LIBRARY "/usr/lib/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu/libjemalloc_pic.a")
if(NOT EXISTS "${jemalloc_LIBRARY}")
  set(jemalloc_LIBRARY "")
endif()
