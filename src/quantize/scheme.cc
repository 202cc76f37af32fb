#include "quantize/scheme.h"

#include "graph/microsoft.h"
#include "legalize/legalize.h"
#include "target/capabilities.h"

namespace pt2onnx::quantize {
namespace {

using LayerKind = WeightedLayer::Kind;

/// Two such weights, each times 255, add up within 16 bits.
constexpr int kGreatestUnsaturated = 64;

}  // namespace

Scheme::Scheme(Quantization mode, const Profile& target, bool is_calibrated)
    : mode_(mode), is_calibrated_(is_calibrated) {
  const Capabilities can(target);
  is_packed_ = mode != Quantization::kInt8 && target.domains.contains(kMicrosoftDomain);
  has_blocks_ = is_packed_ || target.opset >= kFirstOpsetWithBlocks;
  is_unsigned_ = can.has(Quirk::kUnsignedActivations);
  saturates_ = can.has(Quirk::kSaturatingProducts);
  needs_rounded_results_ = can.has(Quirk::kQuantizedResults);
  has_fragile_products_ = can.has(Quirk::kFragileProducts);
  has_integer_products_ = can.has(Op::kMatMulInteger) && can.has(Op::kDynamicQuantizeLinear);
  if (mode == Quantization::kInt4Weights && !has_blocks_) {
    throw Error(legalize::kOpsetTooOld, "4-bit weights need opset {}, and this is opset {}", kFirstOpsetWithBlocks,
                target.opset)
        .help("int8-weights works in older opsets");
  }
  if (mode != Quantization::kInt8) return;
  if (target.opset < kFirstOpsetWithRowScales) {
    throw Error(legalize::kOpsetTooOld, "int8 layers need opset {}, and this is opset {}", kFirstOpsetWithRowScales,
                target.opset);
  }
  if (!is_calibrated && !has_integer_products_) {
    throw Error(kCannotQuantize, "{} cannot find the ranges of activations as it runs", can.name())
        .help("give real inputs with --calibration, or use int8-weights");
  }
}

bool Scheme::observes(const WeightedLayer& layer) const {
  return is_calibrated_ && layer.kind != LayerKind::kLookup && layer.node->scope->parent == nullptr &&
         layer.input().constant() == nullptr && (rounds_activations() || !layer.is_tied);
}

bool Scheme::covers(const WeightedLayer& layer) const {
  return !rounds_activations() || layer.kind != LayerKind::kConvolution || observes(layer);
}

bool Scheme::rounds_result(const WeightedLayer& layer) const {
  return rounds_activations() && needs_rounded_results_ && observes(layer) &&
         (layer.kind == LayerKind::kConvolution || !spells_integer_products());
}

bool Scheme::takes_factors(const WeightedLayer& layer) const {
  return observes(layer) && !layer.is_shared && (rounds_activations() || layer.kind == LayerKind::kProduct);
}

// Tables and convolutions suffer far more from 4 bits than their size is worth.
WeightGrid Scheme::grid_of(const WeightedLayer& layer) const {
  const bool is_plain_table = layer.kind == LayerKind::kLookup && !layer.is_tied;
  if (rounds_activations() && !is_plain_table) {
    return saturates_ ? WeightGrid{8, -kGreatestUnsaturated, kGreatestUnsaturated} : WeightGrid{};
  }
  if (layer.kind == LayerKind::kConvolution || (!has_blocks_ && !is_plain_table)) return {};
  if (mode_ == Quantization::kInt4Weights && layer.kind == LayerKind::kProduct && !layer.is_tied) {
    return {4, -8, 7, 32, is_packed_};
  }
  return {.block = layer.rows.sizes()[1] % 64 == 0 ? 64 : 32};
}

StoredMatrix Scheme::store(const WeightedLayer& layer, QuantizedMatrix matrix) const {
  using enum StoredMatrix::Form;
  const bool has_blocks = matrix.grid.block > 0;
  const bool is_multiplied = layer.kind == LayerKind::kProduct || layer.is_tied;
  const StoredMatrix::Form form = is_packed_ && has_blocks ? kPacked : is_multiplied ? kColumns : kRows;
  const DType dtype = layer.dtype() == DType::kFloat16 && has_blocks ? DType::kFloat16 : DType::kFloat32;
  return {std::move(matrix), layer.name(), form, dtype};
}

}  // namespace pt2onnx::quantize
