#include <cstdio>

#include "support/version.h"

int main() { std::printf("pt2onnx %s\n", pt2onnx::kVersion); }
