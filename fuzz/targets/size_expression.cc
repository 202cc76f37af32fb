#include "read/pt2/size_expression.h"

#include "fuzzer.h"

void pt2onnx::fuzz(std::string_view input) { read::parse_size_expression(input); }
