#pragma once

// What happens to a graph between the interpreter and the writer.

#include <string_view>
#include <vector>

#include "compile/options.h"
#include "graph/verify.h"

namespace pt2onnx {

struct Pass {
  std::string_view name;
  void (*run)(const CompileOptions& options);
  bool is_on = true;
  Contract adds = {};  // What holds from here on.
};

/// In their order. Each works on the graph of `Builder::current()`.
std::vector<Pass> passes_for(const CompileOptions& options);

/// After this pass, a probe goes on with `probe_options`.
inline constexpr std::string_view kQuantizePass = "quantize";
CompileOptions probe_options(CompileOptions options);

}  // namespace pt2onnx
