#pragma once

// nn.TransformerEncoder packs a padded batch into a nested tensor when it can. We keep the padding, and a mask.

#include <optional>
#include <string_view>

#include "interpret/operators/binding.h"

namespace pt2onnx::interpret {

bool is_nested_operator(std::string_view name);
/// Nothing, unless the call makes or takes a nested tensor in the way that the encoder does.
std::optional<Item> call_on_nested(const BoundCall& call);

}  // namespace pt2onnx::interpret
