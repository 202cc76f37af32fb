#include "fuzzer.h"
#include "target/profile_file.h"

void pt2onnx::fuzz(std::string_view input) { read_profile(input, "profile.json"); }
