// The whole of `convert`, on an archive whose checksums are right. An input is a list of entries, each a separator, a
// name, a line break and the contents. Before the first come the opset and the input specs, a line each.

#include <minizip/zip.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "fuzzer.h"
#include "pt2onnx/pt2onnx.h"

namespace {

constexpr std::string_view kSeparator = "<entry>";

std::string_view take_until(std::string_view& text, std::string_view end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), taken.size() + end.size()));
  return taken;
}

/// Where the code or the JSON spells a number or a truth value.
std::vector<std::string_view> literals_in(std::string_view text) {
  std::vector<std::string_view> literals;
  for (size_t start = text.find_first_of(" [,"); start != text.npos; start = text.find_first_of(" [,", start + 1)) {
    const std::string_view word = text.substr(start + 1, text.find_first_of(" ,)]}\n", start + 1) - start - 1);
    const bool is_number = !word.empty() && word.find_first_not_of("-.0123456789") == word.npos;
    if (is_number || word == "True" || word == "False" || word == "None") literals.push_back(word);
  }
  return literals;
}

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

// Changed bytes seldom get past the readers, so most mutations swap one literal for an awkward one.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  constexpr std::array kAwkward = {"0",
                                   "0",
                                   "1",
                                   "-1",
                                   "2",
                                   "-2",
                                   "3",
                                   "7",
                                   "-7",
                                   "64",
                                   "100000",
                                   "4294967296",
                                   "9223372036854775807",
                                   "-9223372036854775808",
                                   "0.",
                                   "-1.5",
                                   "1e300",
                                   "nan",
                                   "True",
                                   "False",
                                   "None",
                                   "[]",
                                   "1, 1"};
  std::minstd_rand random(seed);
  std::string text(reinterpret_cast<const char*>(data), size);
  const std::vector<std::string_view> literals = literals_in(text);
  if (literals.empty() || random() % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::string_view literal = literals[random() % literals.size()];
  text.replace(literal.data() - text.data(), literal.size(), kAwkward[random() % kAwkward.size()]);
  return text.copy(reinterpret_cast<char*>(data), most);
}

void pt2onnx::fuzz(std::string_view input) {
  static const std::string kPath = "/proc/self/fd/" + std::to_string(fileno(std::tmpfile()));
  ConvertOptions options;
  std::string_view header = take_until(input, kSeparator);
  options.opset = std::atoi(std::string(take_until(header, "\n")).c_str());
  while (!header.empty()) options.inputs.emplace_back(take_until(header, "\n"));

  zipFile zip = zipOpen64(kPath.c_str(), APPEND_STATUS_CREATE);
  while (!input.empty()) {
    std::string_view entry = take_until(input, kSeparator);
    const std::string name(take_until(entry, "\n"));
    zipOpenNewFileInZip(zip, name.c_str(), nullptr, nullptr, 0, nullptr, 0, nullptr, 0, 0);
    zipWriteInFileInZip(zip, entry.data(), static_cast<unsigned>(entry.size()));
    zipCloseFileInZip(zip);
  }
  zipClose(zip, nullptr);
  convert(kPath, "/dev/null", options);
}
