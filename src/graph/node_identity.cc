#include "graph/node_identity.h"

#include <algorithm>
#include <bit>

#include "tensor/dim_expr.h"

namespace pt2onnx::inline graph {
namespace {

// Larger constants are not read here. The optimiser finds equal ones among them.
constexpr int64_t kLargestSharedBytes = 512;

std::string bytes_of(const Constant& tensor) {
  std::string bytes(tensor.byte_size(), '\0');
  if (!bytes.empty()) tensor.read(0, tensor.numel(), reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

uint64_t hash_attribute(uint64_t hash, const Attribute& attribute) {
  for (const int64_t value : attribute.ints) hash = mix_hash(hash, static_cast<uint64_t>(value));
  for (const double value : attribute.floats) hash = mix_hash(hash, std::bit_cast<uint64_t>(value));
  for (const std::string& value : attribute.strings) hash = mix_hash(hash, value);
  return hash;
}

bool same_attribute(const Attribute& a, const Attribute& b) {
  return a.name == b.name && a.ints == b.ints && a.floats == b.floats && a.strings == b.strings && !a.tensor &&
         !b.tensor;
}

}  // namespace

bool is_shareable(const Node& node) {
  if (node.weight) {
    const bool is_named = !node.outputs.empty() && !node.output().data().name.empty();
    return !is_named && !node.is_opaque && node.weight->byte_size() <= kLargestSharedBytes;
  }
  return node.op != Op::kInput && node.op != Op::kCustom && node.blocks.empty() && !has_trait(node.op, Trait::kRandom);
}

uint64_t hash_node(const Node& node) {
  uint64_t hash = mix_hash(0, static_cast<uint64_t>(node.op));
  if (node.weight) {
    for (const int64_t size : node.weight->sizes()) hash = mix_hash(hash, static_cast<uint64_t>(size));
    return mix_hash(mix_hash(hash, static_cast<uint64_t>(node.weight->dtype())), bytes_of(*node.weight));
  }
  if (node.op == Op::kSizes) {
    for (const Dim dim : *node.output().contents()) hash = mix_hash(hash, hash_of(dim));
    return hash;
  }
  for (const Value input : node.inputs) {
    if (input) hash = mix_hash(hash, input.node().hash + input.data().index);
  }
  for (const Attribute& attribute : node.attributes) hash = hash_attribute(hash, attribute);
  return hash;
}

bool same_computation(const Node& a, const Node& b) {
  if (a.op != b.op) return false;
  if (a.weight && b.weight) {
    return a.weight->dtype() == b.weight->dtype() && a.weight->sizes() == b.weight->sizes() &&
           bytes_of(*a.weight) == bytes_of(*b.weight);
  }
  if (a.op == Op::kSizes) {
    return a.output().shape() == b.output().shape() && *a.output().contents() == *b.output().contents();
  }
  return a.inputs == b.inputs &&
         std::equal(a.attributes.begin(), a.attributes.end(), b.attributes.begin(), b.attributes.end(), same_attribute);
}

}  // namespace pt2onnx::inline graph
