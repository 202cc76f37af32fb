# Reports what is missing by name, with the command that installs it.

function(require found name package)
  if(NOT found)
    message(FATAL_ERROR "${name} was not found. On Debian or Ubuntu, install it with:\n"
                        "  sudo apt-get install ${package}")
  endif()
endfunction()

# To be called before `project`, whose own message does not say what to install.
function(require_compiler)
  if(NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE AND NOT DEFINED ENV{CXX})
    find_program(compiler NAMES c++ g++ clang++ NO_CACHE)
    require("${compiler}" "A C++20 compiler" g++)
  endif()
endfunction()

function(require_gnu_dialect)
  if(MSVC OR (WIN32 AND NOT MINGW))
    message(FATAL_ERROR "On Windows, pt2onnx is built with MinGW-w64's GCC. Put its g++ on the PATH, and set CXX=g++, "
                        "CC=gcc and CMAKE_GENERATOR=Ninja.")
  endif()
endfunction()
