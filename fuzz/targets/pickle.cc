#include "read/pickle.h"

#include "fuzzer.h"

void pt2onnx::fuzz(std::string_view input) {
  static const std::string kStorage(4096, '\1');
  read::read_pickle(input, [](const std::string& /*key*/) { return storage_of(kStorage); });
}
