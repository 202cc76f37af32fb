#include "program/input_spec.h"

#include "fuzzer.h"

void pt2onnx::fuzz(std::string_view input) { parse_input_specs(input); }
