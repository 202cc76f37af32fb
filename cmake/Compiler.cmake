# Language level, warnings, ccache, and the shortcuts of the `dev` preset.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# -O2 compiles faster than -O3, and with this cost model GCC still vectorises the loops over weights.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -D_GLIBCXX_ASSERTIONS -ffunction-sections -fdata-sections")
add_compile_options($<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-fvect-cost-model=dynamic>)
set(full_optimization -O2 $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

# `hide_libraries` keeps the symbols of static libraries out of a shared object's interface. Apple's linker needs no
# option for that, since all are compiled as hidden, and it checks for undefined symbols by itself, as Windows' does.
if(APPLE)
  add_link_options($<$<CONFIG:Release>:LINKER:-dead_strip>)
else()
  add_link_options($<$<CONFIG:Release>:LINKER:--gc-sections>)
  set(hide_libraries LINKER:--exclude-libs,ALL)
endif()
if(MINGW)
  add_compile_options(-Wa,-mbig-obj)
  set(CMAKE_CXX_ARCHIVE_FINISH "")  # `ar` has made the index, and `ranlib` would take as long again.
  if(PT2ONNX_LINK_EXECUTABLE)
    set(CMAKE_CXX_LINK_EXECUTABLE "${PT2ONNX_LINK_EXECUTABLE}")
  endif()
  # Nothing to install beside the program, and as deep a stack as Linux gives.
  add_link_options(-static LINKER:--stack,8388608)
endif()

# The same objects serve the command and the Python module. Fused multiply-adds would make folded constants
# depend on the machine.
set(code_options -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -ffp-contract=off)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND code_options -fsigned-char)
endif()
# Designated initializers leave out the fields that keep their defaults.
add_compile_options(${code_options} -Wall -Wextra -Wno-missing-field-initializers)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=" AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("-fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/sanitizer_exceptions.txt")
endif()

# For code in which no conversion spends its time. It compiles twice as fast.
set(light_optimization $<IF:$<CONFIG:Debug>,-O0,-Og>)

# With CMAKE_UNITY_BUILD each folder of a target is compiled as one file, which is several times less work.
function(group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE folder)
    cmake_path(GET folder PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# The option goes on the groups' generated files, since a source with options of its own would leave its group.
function(optimize_folders target group_pattern options)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_source_file_property(group "${source}" UNITY_GROUP)
    if(group MATCHES "${group_pattern}")
      set(unity_file "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx")
      set_source_files_properties("${unity_file}" PROPERTIES COMPILE_OPTIONS "${options}")
    endif()
  endforeach()
endfunction()

find_program(CCACHE ccache)
if(CCACHE AND CMAKE_HOST_UNIX AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Paths are hashed relative to the checkout, so that all checkouts share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
      CCACHE_INODECACHE=1 CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime "${CCACHE}")
endif()

# Precompiles the standard headers. The result lives in the user's cache rather than in the build folder, because
# ccache can share objects between checkouts only if they name the very same precompiled header.
function(use_shared_precompiled_header)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}} -std=c++20")
  set(header "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/precompiled.h")
  file(SHA256 "${header}" key)
  string(SHA256 key "${key} ${CMAKE_CXX_COMPILER_VERSION} ${flags} ${code_options}")
  string(SUBSTRING "${key}" 0 12 key)
  set(stem "${PT2ONNX_CACHE_DIR}/precompiled-${key}")
  file(LOCK "${stem}.lock" GUARD FUNCTION)
  if(NOT EXISTS "${stem}.pch")
    file(COPY_FILE "${header}" "${stem}.h")
    execute_process(COMMAND "${CMAKE_CXX_COMPILER}" ${flags} ${code_options} -fpch-instantiate-templates
                            -Xclang -fno-pch-timestamp -x c++-header "${stem}.h" -o "${stem}.pch"
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
  add_compile_options("SHELL:-include-pch \"${stem}.pch\"")
endfunction()

if(PT2ONNX_FAST_REBUILD)
  use_shared_precompiled_header()
  # A thin archive refers to its objects instead of copying them.
  set(CMAKE_CXX_ARCHIVE_CREATE "<CMAKE_AR> qcsT <TARGET> <OBJECTS>")
  set(CMAKE_CXX_ARCHIVE_FINISH "")
endif()
