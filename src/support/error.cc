#include "support/error.h"

#include <algorithm>

namespace pt2onnx::inline support {
namespace {

// Keeps the search for repeats, and the report, short for a model in which everything fails differently.
constexpr size_t kMostEntries = 1000;

}  // namespace

Error::Error(Code code, std::string message, Formatted /*unused*/) : code_(code), message_(std::move(message)) {}

Error&& Error::at(const Location& location) && {
  if (location_ == Location{}) location_ = location;
  return std::move(*this);
}

void Diagnostics::report(Error error) { add(std::move(error), false); }

void Diagnostics::warn(Error error) { add(std::move(error), true); }

bool Diagnostics::has_errors() const {
  return std::any_of(entries_.begin(), entries_.end(), [](const Entry& entry) { return !entry.is_warning; });
}

void Diagnostics::add(Error error, bool is_warning) {
  for (Entry& entry : entries_) {
    if (entry.is_warning == is_warning && entry.error.message() == error.message() &&
        entry.error.location().operator_name == error.location().operator_name) {
      ++entry.count;
      return;
    }
  }
  if (entries_.size() < kMostEntries || (!is_warning && !has_errors())) {
    entries_.push_back({std::move(error), is_warning});
  }
}

void throw_error(Code code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, "{}", fmt::vformat(format, args));
}

}  // namespace pt2onnx::inline support
