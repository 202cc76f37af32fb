// Bounds checks fail inside `noexcept` functions, which no exception can leave, so the way out is a jump. Only the
// failures of our own code come here, and the program around the library keeps its assertions: see
// cmake/Assertions.cmake.

#include "support/contained.h"

#include <csetjmp>
#include <cstdio>
#include <cstdlib>

#include "support/error.h"
#include "support/temporarily.h"

// On Windows, `longjmp` unwinds unless it is given no frame.
#ifdef _WIN32
#define PT2ONNX_MARK(place) _setjmp(place, nullptr)
#else
#define PT2ONNX_MARK(place) setjmp(place)
#endif

namespace pt2onnx::inline support {
namespace {

struct Place {
  std::jmp_buf registers;
};

thread_local Place* way_out = nullptr;
thread_local const char* failed_condition = "";
thread_local const char* failed_function = "";

}  // namespace

void contained(FunctionRef<void()> work) {
  Place here;
  const Temporarily<Place*> entered(way_out, &here);
  if (PT2ONNX_MARK(here.registers) != 0) {
    throw Error(kInternalError, "the assertion `{}` failed in {}", failed_condition, failed_function);
  }
  work();
}

extern "C" [[noreturn]] void pt2onnx_assertion_failed(const char* function, const char* condition) {
  failed_condition = condition != nullptr ? condition : "";
  failed_function = function != nullptr ? function : "";
  if (way_out != nullptr) std::longjmp(way_out->registers, 1);
  std::fprintf(stderr, "the assertion `%s` failed in %s\n", failed_condition, failed_function);
  std::abort();
}

extern "C" [[noreturn]] void __wrap__ZSt21__glibcxx_assert_failPKciS0_S0_(const char* /*file*/, int /*line*/,
                                                                          const char* function, const char* condition) {
  pt2onnx_assertion_failed(function, condition);
}

}  // namespace pt2onnx::inline support
