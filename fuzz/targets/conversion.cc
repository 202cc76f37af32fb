// The whole of `convert`, on an archive whose checksums are right. An input is a list of entries, each a separator, a
// name, a line break and the contents. Before the first come the opset and the input specs, a line each.

#include <minizip/zip.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "fuzzer.h"
#include "pt2onnx/pt2onnx.h"

namespace {

constexpr std::string_view kSeparator = "<entry>";

std::string_view take_until(std::string_view& text, std::string_view end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), taken.size() + end.size()));
  return taken;
}

}  // namespace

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
