# 64-bit Windows, with Debian's MinGW-w64 cross compiler. Wine runs the programs.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

# GNU's tools take minutes over the many sections of unoptimised code.
find_program(CMAKE_AR llvm-ar REQUIRED)
find_program(lld ld.lld REQUIRED)
file(REAL_PATH "${lld}" lld)
cmake_path(GET lld PARENT_PATH lld_folder)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld -B${lld_folder}")
