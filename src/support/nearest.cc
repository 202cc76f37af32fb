#include "support/nearest.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

namespace pt2onnx::inline support {
namespace {

size_t edits_between(std::string_view a, std::string_view b) {
  const auto folded = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (folded(letter) == folded(b[j]) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_names(std::string_view misspelt, const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 3, kLongestCompared = 200;
  std::set<std::pair<size_t, std::string_view>> ranked;
  for (const std::string_view name : names) {
    // A name that only lacks its first parts, or its end, is as good as a slip of one letter.
    const std::string_view given = misspelt.substr(0, kLongestCompared);
    const bool is_part =
        name.ends_with('.' + std::string(given)) || edits_between(given, name.substr(0, given.size())) == 0;
    if (!name.empty()) ranked.emplace(is_part ? 1 : edits_between(given, name.substr(0, kLongestCompared)), name);
    if (ranked.size() > kMostShown) ranked.erase(std::prev(ranked.end()));
  }
  std::string text;
  for (const auto& [edits, name] : ranked) text += (text.empty() ? "`" : ", `") + std::string(name) + '`';
  return text;
}

}  // namespace pt2onnx::inline support
