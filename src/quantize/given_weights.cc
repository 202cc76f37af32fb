// Weights that torchao has quantized arrive as a DequantizeLinear with a row for each block, or as integers whose
// product is scaled afterwards.

#include <map>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/microsoft.h"
#include "graph/rewrite.h"
#include "quantize/layers.h"
#include "quantize/quantize.h"
#include "quantize/stored_matrix.h"
#include "tensor/arithmetic.h"

namespace pt2onnx::quantize {
namespace {

constexpr int64_t kShortestPackedBlock = 16, kLongestPackedBlock = 128;

bool fits_4_bits(const Constant& integers) {
  return all_elements<float>(integers, [](float x) { return x >= -8 && x <= 7; });
}

QuantizedMatrix matrix_given_for(const WeightedLayer& layer) {
  const int64_t height = layer.rows.sizes()[0], length = layer.rows.sizes()[1];
  if (layer.row_scales) {
    const Constant& scales = *layer.row_scales.constant();
    return given_matrix({.block = length}, layer.rows, expanded(reshaped(scales, {scales.numel(), 1}), {height, 1}));
  }
  const Node& source = *given_integers(layer.weight);
  const int64_t block = source.input(0).size(1).value();
  const auto by_block = [&](Value list) { return reshaped(*list.constant(), {height, length / block}); };
  const Constant zeros = by_block(source.input(2));
  const bool is_narrow = fits_4_bits(zeros) && fits_4_bits(layer.rows);
  QuantizedMatrix matrix =
      given_matrix({.bits = is_narrow ? 4 : 8, .block = block}, layer.rows, by_block(source.input(1)));
  if (!all_elements<float>(zeros, [](float zero) { return zero == 0; })) matrix.zeros = zeros;
  return matrix;
}

/// The same numbers in blocks that the packed form takes, if its own can be cut into such.
std::optional<QuantizedMatrix> in_packed_blocks(const QuantizedMatrix& matrix) {
  const int64_t length = matrix.rows.sizes()[1], own = matrix.grid.block;
  int64_t block = kLongestPackedBlock;
  while (block > kShortestPackedBlock && own % block != 0) block /= 2;
  if (own % block != 0 && own != length) return std::nullopt;
  Ints places;
  for (int64_t first = 0; first < length; first += block) places.push_back(first / own);
  const auto repeated = [&](const Constant& part) { return block == own ? part : gathered(part, 1, places); };
  QuantizedMatrix cut = given_matrix({.bits = matrix.grid.bits, .block = block}, matrix.rows, repeated(matrix.scales));
  if (matrix.zeros) cut.zeros = repeated(*matrix.zeros);
  return cut;
}

/// None if the DequantizeLinear is as good as it stands.
std::optional<StoredMatrix> stored_form(const WeightedLayer& layer, const Profile& target) {
  using enum StoredMatrix::Form;
  const bool is_cast = layer.weight.dtype() == DType::kInt8;
  if (is_cast && (!layer.row_scales || layer.is_shared)) return std::nullopt;
  QuantizedMatrix matrix = matrix_given_for(layer);
  const bool is_lookup = layer.kind == WeightedLayer::Kind::kLookup;
  const DType dtype = layer.dtype() == DType::kFloat16 && matrix.grid.bits == 4 ? DType::kFloat16 : DType::kFloat32;
  const std::string& name = (is_cast ? layer.weight : given_integers(layer.weight)->input(0)).data().name;
  if (target.domains.contains(kMicrosoftDomain) && !(is_lookup && matrix.zeros)) {
    if (std::optional<QuantizedMatrix> cut = in_packed_blocks(matrix)) return StoredMatrix(*cut, name, kPacked, dtype);
  }
  if (is_lookup) {
    matrix.grid.bits = 8;  // No standard operator picks rows of 4 bits.
    return StoredMatrix(matrix, name, kRows, dtype);
  }
  const bool has_row_scales = matrix.grid.bits == 8 && matrix.grid.block == layer.rows.sizes()[1];
  if (target.opset < kFirstOpsetWithBlocks || has_row_scales) return std::nullopt;
  // Such a runtime would round the other operand to 8 bits, but does not recognise rows.
  return StoredMatrix(matrix, name, target.quirks.contains(Quirk::kRoundedActivations) ? kRows : kColumns, dtype);
}

}  // namespace

void pack_given_weights(const Profile& target) {
  Graph& graph = Builder::current().graph();
  if (!graph.any_node([](const Node& node) { return node.weight && node.weight->dtype() == DType::kInt8; })) return;
  const std::vector<WeightedLayer> layers = find_layers_with_given_integers(graph);
  if (layers.empty()) return;
  std::unordered_map<const Node*, const WeightedLayer*> by_last;
  for (const WeightedLayer& layer : layers) by_last[layer.last] = &layer;
  std::map<std::pair<WeightedLayer::Key, bool>, std::optional<StoredMatrix>> matrices;
  rewrite([&](const Node& node) -> Replacement {
    const auto found = by_last.find(&node);
    if (found == by_last.end()) return {};
    const WeightedLayer& layer = *found->second;
    const bool is_lookup = layer.kind == WeightedLayer::Kind::kLookup;
    const auto [entry, is_new] = matrices.try_emplace({layer.key(), is_lookup});
    if (is_new) entry->second = stored_form(layer, target);
    if (!entry->second) return {};
    if (is_lookup) return {cast(entry->second->look_up(layer.input()), layer.dtype())};
    return {layer.with_bias(entry->second->multiply(layer.upright(layer.input()), /*is_exact=*/true))};
  });
}

}  // namespace pt2onnx::quantize
