#pragma once

// What the graph takes for granted about its inputs is proved, or becomes a node that fails when it is untrue.
//
// A block collects its checks while it is built. When it is closed they become a chain of kCheck nodes, which pass on
// a token that is always zero. The token is the block's first output, so the checks live as long as the block does.

#include <string>
#include <vector>

#include "graph/checks/condition.h"
#include "support/error.h"

namespace pt2onnx::inline graph {

struct Block;

struct Check {
  Condition condition;
  Location location;
  bool is_conditional = false;  // It is in a branch or a loop.
};

struct Assumptions {
  std::vector<Condition> facts;  // What holds from here on in the block: its branch's condition, and what is checked.
  std::vector<Check> checks;
  std::vector<Check> inner_checks;  // Those of the closed blocks within it,
  Values inner_tokens;              // and their tokens, each with the number of `checks` that come before it.
  std::vector<size_t> inner_places;
};

/// From here on the graph relies on the condition.
void check(const Condition& condition);
/// Notes what is certain in the current block.
void add_fact(const Condition& condition);
/// What is left of the condition, given the facts of the current block and those around it.
Condition here(const Condition& condition);
/// The first check of a block that is still open, or of a block within it. Null if there is none.
const Check* first_check(const Block& block);

/// Chains a block's checks, and lists them in its parent. The token is absent if there is nothing to run.
Value close_checks(Block* block);
/// The token of a block that checks nothing.
Value empty_token();
/// Makes the current block wait for the token that an If or a Loop gave.
void add_inner_token(Value token);

/// Closes the main block, and returns all checks. Until `place_checks`, its token is the graph's first output.
std::vector<Check> finish_checks();

}  // namespace pt2onnx::inline graph
