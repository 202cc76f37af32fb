# 64-bit Windows, with Debian's MinGW-w64 cross compiler. Wine runs the programs.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

# GNU's archiver and linker take minutes over the many sections of unoptimised code. Debian's cross compiler cannot be
# told to use another linker, so Clang runs lld, with that compiler's libraries.
find_program(CMAKE_AR llvm-ar REQUIRED)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
cmake_path(GET libgcc PARENT_PATH gcc_libraries)
set(PT2ONNX_LINK_EXECUTABLE "clang++ --target=x86_64-w64-mingw32 -fuse-ld=lld -L${gcc_libraries} <LINK_FLAGS> <OBJECTS> \
-o <TARGET> <LINK_LIBRARIES> -pthread")
