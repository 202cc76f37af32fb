#include "read/pt2/exported_program.h"

#include "fuzzer.h"

void pt2onnx::fuzz(std::string_view input) {
  read::read_exported_program(*storage_of(input), [] { return read::Weights(); });
}
