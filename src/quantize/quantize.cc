#include "quantize/quantize.h"

#include <map>
#include <unordered_map>

#include "graph/algebra.h"
#include "graph/microsoft.h"
#include "graph/rewrite.h"
#include "legalize/legalize.h"
#include "optimize/weights.h"
#include "quantize/layers.h"
#include "quantize/stored_matrix.h"

namespace pt2onnx {
namespace {

class WeightQuantizer {
 public:
  WeightQuantizer(Quantization mode, const Profile& target)
      : bits_(mode == Quantization::kInt4Weights ? 4 : 8),
        is_packed_(target.domains.contains(kMicrosoftDomain)),
        has_blocks_(is_packed_ || target.opset >= kFirstOpsetWithBlocks) {
    if (bits_ == 4 && !has_blocks_) {
      throw Error(kOpsetTooOld, "4-bit weights need opset {}, and this is opset {}", kFirstOpsetWithBlocks,
                  target.opset)
          .help("int8-weights works in older opsets");
    }
  }

  Value build(const WeightedLayer& layer) {
    StoredMatrix& matrix = matrix_of(layer);
    if (layer.kind == WeightedLayer::Kind::kLookup) return cast(matrix.look_up(layer.input()), layer.dtype());
    if (layer.kind == WeightedLayer::Kind::kProduct) return layer.with_bias(matrix.multiply(layer.operand()));
    Values inputs = layer.node->inputs;
    inputs[1] = cast(matrix.dequantized(to_ints(inputs[1].shape())), layer.dtype());
    return Builder::current().emit_like(*layer.node, inputs).front();
  }

 private:
  /// Tables and convolutions suffer far more from 4 bits than their size is worth.
  WeightGrid grid_of(const WeightedLayer& layer) const {
    if (layer.kind == WeightedLayer::Kind::kConvolution || !has_blocks_) return {};
    if (bits_ == 4 && layer.kind == WeightedLayer::Kind::kProduct && !layer.is_tied) return {4, -8, 7, 32, is_packed_};
    return {.block = layer.rows.sizes()[1] % 64 == 0 ? 64 : 32};
  }

  StoredMatrix& matrix_of(const WeightedLayer& layer) {
    using enum StoredMatrix::Form;
    const WeightGrid grid = grid_of(layer);
    const bool is_multiplied = layer.kind == WeightedLayer::Kind::kProduct || layer.is_tied;
    const StoredMatrix::Form form = is_packed_ && grid.block > 0 ? kPacked : is_multiplied ? kColumns : kRows;
    const DType dtype = layer.dtype() == DType::kFloat16 && grid.block > 0 ? DType::kFloat16 : DType::kFloat32;
    return matrices_
        .try_emplace(layer.key(), round_to_nearest(layer.rows, grid, layer.name()), layer.name(), form, dtype)
        .first->second;
  }

  int bits_;
  bool is_packed_;
  bool has_blocks_;
  std::map<WeightedLayer::Key, StoredMatrix> matrices_;
};

}  // namespace

void quantize_model(Quantization mode, const Profile& target) {
  restore_tied_weights();
  const std::vector<WeightedLayer> layers = find_weighted_layers(Builder::current().graph());
  std::unordered_map<const Node*, const WeightedLayer*> by_last;
  for (const WeightedLayer& layer : layers) by_last[layer.last] = &layer;
  WeightQuantizer quantizer(mode, target);
  rewrite([&](const Node& node) {
    const auto found = by_last.find(&node);
    return found == by_last.end() ? Replacement() : Replacement{quantizer.build(*found->second)};
  });
}

}  // namespace pt2onnx
