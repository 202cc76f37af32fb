#include "support/from_text.h"

#ifndef __cpp_lib_to_chars
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>
#endif

namespace pt2onnx::inline support {

#ifdef __cpp_lib_to_chars

std::from_chars_result from_text(const char* first, const char* last, double& number) {
  return std::from_chars(first, last, number);
}

#else

// `strtod` rounds correctly, but takes more forms and the locale's decimal point. So it gets only digits and an
// exponent.
std::from_chars_result from_text(const char* first, const char* last, double& number) {
  const char* at = first;
  const auto take = [&](std::string_view word) {
    const auto is_same = [](char lower, char any) { return any == lower || (lower >= 'a' && any == lower - 32); };
    const bool is_next = last - at >= std::ssize(word) && std::equal(word.begin(), word.end(), at, is_same);
    if (is_next) at += word.size();
    return is_next;
  };
  const auto take_digits = [&] {
    const char* start = at;
    at = std::find_if(at, last, [](char letter) { return letter < '0' || letter > '9'; });
    return std::string(start, at);
  };

  const double sign = take("-") ? -1 : 1;
  if (const bool is_nan = take("nan"); is_nan || take("infinity") || take("inf")) {
    number = std::copysign(is_nan ? NAN : INFINITY, sign);
    return {at, std::errc()};
  }
  std::string digits = take_digits();
  const std::string fraction = take(".") ? take_digits() : "";
  digits += fraction;
  if (digits.empty()) return {first, std::errc::invalid_argument};

  const char* end = at;
  long long exponent = 0;
  if (take("e")) {
    const bool is_negative = !take("+") && take("-");
    const std::string size = take_digits();
    if (!size.empty()) end = at;
    exponent = std::min(std::strtoll(size.c_str(), nullptr, 10), 1LL << 60) * (is_negative ? -1 : 1);
  }
  const double size = std::strtod((digits + 'e' + std::to_string(exponent - std::ssize(fraction))).c_str(), nullptr);
  if (std::isinf(size) || (size == 0 && digits.find_first_not_of('0') != std::string::npos)) {
    return {end, std::errc::result_out_of_range};
  }
  number = sign * size;
  return {end, std::errc()};
}

#endif

}  // namespace pt2onnx::inline support
