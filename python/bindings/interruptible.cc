#include "interruptible.h"

#include <chrono>
#include <exception>
#include <stdexcept>

#include "bindings.h"

namespace pt2onnx::python {

std::string interruptible(ConvertOptions options, FunctionRef<Report(const ConvertOptions&)> write) {
  using Clock = std::chrono::steady_clock;
  std::exception_ptr raised;
  Clock::time_point next_look;
  options.progress = [&](int64_t written, int64_t total) {
    if (written < total && Clock::now() < next_look) return;  // Taking the lock from a busy thread is slow.
    const nb::gil_scoped_acquire lock;
    next_look = Clock::now() + std::chrono::milliseconds(50);
    if (PyErr_CheckSignals() == 0) return;
    raised = std::make_exception_ptr(nb::python_error());
    throw std::runtime_error("interrupted");
  };
  const Report report = write(options);
  if (raised) std::rethrow_exception(raised);
  return to_json(report);
}

}  // namespace pt2onnx::python
