#include "read/archive.h"

#include "fuzzer.h"

void pt2onnx::fuzz(std::string_view input) {
  const read::Archive archive(storage_of(input));
  for (const auto& entry : archive.entries()) archive.text(entry.first);
}
