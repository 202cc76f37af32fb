// Bounds checks fail inside `noexcept` functions, which no exception can leave, so the way out is a jump. The linker's
// --wrap brings the failures here, those of our own code only: the program around the library keeps its assertions.

#include "support/contained.h"

#include <csetjmp>
#include <cstdio>
#include <cstdlib>

#include "support/error.h"
#include "support/temporarily.h"

namespace pt2onnx {
namespace {

thread_local std::jmp_buf* way_out = nullptr;
thread_local const char* failed_condition = "";
thread_local const char* failed_function = "";

}  // namespace

void contained(FunctionRef<void()> work) {
  std::jmp_buf here;
  const Temporarily<std::jmp_buf*> entered(way_out, &here);
  if (setjmp(here) != 0) {
    throw Error(kInternalError, "the assertion `{}` failed in {}", failed_condition, failed_function);
  }
  work();
}

extern "C" [[noreturn]] void __wrap__ZSt21__glibcxx_assert_failPKciS0_S0_(const char* /*file*/, int /*line*/,
                                                                          const char* function, const char* condition) {
  failed_condition = condition != nullptr ? condition : "";
  failed_function = function != nullptr ? function : "";
  if (way_out != nullptr) std::longjmp(*way_out, 1);
  std::fprintf(stderr, "the assertion `%s` failed in %s\n", failed_condition, failed_function);
  std::abort();
}

}  // namespace pt2onnx
