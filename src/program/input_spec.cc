#include "program/input_spec.h"

#include <algorithm>
#include <charconv>

namespace pt2onnx {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

[[noreturn]] void reject(std::string_view spec, std::string_view problem) {
  throw Error(kBadArgument, "cannot read the input `{}`: {}", spec, problem)
      .help("write NAME or NAME:DTYPE[DIMS], such as image:float32[batch,3,224,224]");
}

InputSpec::Axis parse_axis(std::string_view text, std::string_view spec) {
  if (text.empty()) reject(spec, "an axis is missing");
  if (text.find_first_of("[]") != std::string_view::npos) reject(spec, "it has too many brackets");
  if (text.find_first_of("+-.0123456789") != 0) return {.name = std::string(text)};
  InputSpec::Axis axis;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), axis.size);
  if (status != std::errc() || end != text.data() + text.size() || axis.size < 0) {
    reject(spec, fmt::format("`{}` is neither a size nor the name of a dynamic axis", text));
  }
  return axis;
}

std::vector<InputSpec::Axis> parse_axes(std::string_view text, std::string_view spec) {
  std::vector<InputSpec::Axis> axes;
  if (text.empty()) return axes;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find(',', begin), text.size());
    axes.push_back(parse_axis(trimmed(text.substr(begin, end - begin)), spec));
    begin = end + 1;
  }
  return axes;
}

}  // namespace

InputSpec parse_input_spec(std::string_view text) {
  const std::string_view spec = trimmed(text);
  if (spec.empty()) reject(spec, "it is empty");
  const size_t bracket = spec.rfind('[');
  const size_t colon = spec.rfind(':', bracket);
  if (colon == std::string_view::npos) {
    if (bracket != std::string_view::npos) reject(spec, "its dtype is missing");
    return {.name = std::string(spec)};
  }
  if (bracket == std::string_view::npos || !spec.ends_with(']')) reject(spec, "its sizes must follow in brackets");
  const std::string_view dtype_name = trimmed(spec.substr(colon + 1, bracket - colon - 1));
  const std::optional<DType> dtype = dtype_named(dtype_name);
  if (!dtype) reject(spec, fmt::format("`{}` is not one of PyTorch's dtypes", dtype_name));
  return {.name = std::string(trimmed(spec.substr(0, colon))),
          .dtype = dtype,
          .axes = parse_axes(trimmed(spec.substr(bracket + 1, spec.size() - bracket - 2)), spec)};
}

}  // namespace pt2onnx
