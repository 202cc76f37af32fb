#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "program/program.h"

namespace pt2onnx::inline program {

/// Statements that mark where a call of a module begins and ends. Their first operand is the module's path, and the
/// others are the variables of its arguments, or of its results.
inline constexpr std::string_view kEnterModule = "prim::EnterModule";
inline constexpr std::string_view kLeaveModule = "prim::LeaveModule";

/// The statements of a captured function that one call of a module ran, with the calls within it.
struct ModuleCall {
  std::string path;
  size_t begin = 0;
  size_t end = 0;
  size_t parent = 0;
};

/// The tree of calls, parents first. The first is the whole function's. A container counts as called with its items.
std::vector<ModuleCall> module_calls(const Function& function, const SourceMap& sources);

/// The paths of the modules that a program shows.
std::vector<std::string> module_paths(const Program& program);

/// The function with marks on the first calls of these modules, where its capture made none. The arguments are then the
/// tensors that the call reads from before it, and the results those that are read after it.
Function with_marked_calls(const Function& function, const SourceMap& sources, const std::vector<std::string>& entered,
                           const std::vector<std::string>& left);

}  // namespace pt2onnx::inline program
