#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pt2onnx::inline program {
class SourceMap;
}

namespace pt2onnx::inline support {

/// Whose problem an error is. The values are the command's exit statuses.
enum class Fault : uint8_t { kUnconvertible = 1, kBadInput = 2, kInternal = 3 };

/// A kind of diagnostic, with the stable name that users see. Each layer declares its own beside the code using it.
struct Code {
  std::string_view name;
  Fault fault = Fault::kUnconvertible;
};

inline constexpr Code kUnsupportedOperator{"unsupported-operator"};
inline constexpr Code kUnsupportedUse{"unsupported-use"};
inline constexpr Code kInvalidModel{"invalid-model"};  // PyTorch would raise too.
inline constexpr Code kLimitExceeded{"limit-exceeded", Fault::kBadInput};
inline constexpr Code kBadArgument{"bad-argument", Fault::kBadInput};
inline constexpr Code kBadFile{"bad-file", Fault::kBadInput};
inline constexpr Code kInternalError{"internal-error", Fault::kInternal};

/// A place in the user's model. Any part may be missing.
struct Location {
  std::string file = {};
  int line = 0;
  std::string module_path = {};
  std::string operator_name = {};  // Such as `aten::add.Tensor`.
  /// Stand in for the file and the line until `resolved_location`.
  const SourceMap* sources = nullptr;
  int32_t position = -1;

  bool operator==(const Location&) const = default;
};

/// What is wrong, where, and what to do. Thrown as an error, or recorded as an error or a warning.
class Error : public std::exception {
 public:
  template <typename... Args>
  Error(Code code, fmt::format_string<Args...> format, Args&&... args)
      : Error(code, fmt::vformat(format, fmt::make_format_args(args...)), Formatted{}) {}

  template <typename... Args>
  Error&& help(fmt::format_string<Args...> format, Args&&... args) && {
    help_ = fmt::vformat(format, fmt::make_format_args(args...));
    return std::move(*this);
  }
  /// Sets the location, unless the error has one already.
  Error&& at(const Location& location) &&;

  const char* what() const noexcept override { return message_.c_str(); }
  Code code() const { return code_; }
  const std::string& message() const { return message_; }
  const std::string& advice() const { return help_; }
  const Location& location() const { return location_; }

 private:
  struct Formatted {};
  Error(Code code, std::string message, Formatted);

  Code code_;
  std::string message_;
  std::string help_;
  Location location_;
};

/// The problems of one conversion. Repeats of one message are counted, and keep the first one's location.
class Diagnostics {
 public:
  struct Entry {
    Error error;
    bool is_warning = false;
    int64_t count = 1;
  };

  void report(Error error);
  void warn(Error error);
  bool has_errors() const;
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  void add(Error error, bool is_warning);

  std::vector<Entry> entries_;
};

[[noreturn]] void throw_error(Code code, fmt::string_view format, fmt::format_args args);

/// The model is valid, but uses something that we cannot express.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(kUnsupportedUse, format, fmt::make_format_args(args...));
}

/// Checks what PyTorch itself requires of a model.
template <typename... Args>
void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw_error(kInvalidModel, format, fmt::make_format_args(args...));
}

/// Checks an invariant of our own.
template <typename... Args>
void ensure(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw_error(kInternalError, format, fmt::make_format_args(args...));
}

/// The base of a `fmt::formatter` for a type that has a `to_string`.
struct TextFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <typename T>
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

}  // namespace pt2onnx::inline support
