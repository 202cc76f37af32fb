# The standard library's checks keep a bug that a hostile file finds from reaching outside a container. Their failures
# go to src/support/contained.cc, which makes them errors. Each build type turns on libstdc++'s among its flags.

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(_LIBCPP_VERSION version PT2ONNX_HAS_LIBCXX)

if(PT2ONNX_HAS_LIBCXX)
  target_compile_definitions(internals INTERFACE _LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST)
  target_include_directories(internals INTERFACE "${CMAKE_CURRENT_LIST_DIR}/libc++")
else()
  set(assert_fail _ZSt21__glibcxx_assert_failPKciS0_S0_)
  target_link_options(dependencies INTERFACE LINKER:--wrap=${assert_fail} LINKER:--undefined=__wrap_${assert_fail})
endif()
