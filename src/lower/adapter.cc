#include "lower/adapter.h"

namespace pt2onnx::lower {
namespace {

/// One lowering can serve both `squeeze.dim` and `squeeze.dims`, so a lone item counts as a list of one.
template <typename T>
void unpack_list(const Operand& operand, std::vector<T>& out) {
  const bool is_tensor = operand.kind() == Operand::Kind::kValue && !operand.value().is_sequence();
  if (operand.kind() == Operand::Kind::kScalar || (is_tensor && std::is_same_v<T, Value>)) {
    out.push_back(unpacked<T>(operand));
    return;
  }
  for (const Operand& item : operand.items()) out.push_back(unpacked<T>(item));
}

}  // namespace

void unpack(const Operand& /*operand*/, Ignored& /*out*/) {}
void unpack(const Operand& operand, Operand& out) { out = operand; }
void unpack(const Operand& operand, Value& out) { out = operand.is_none() ? Value() : operand.value(); }
void unpack(const Operand& operand, Quantized& out) { out = operand.quantized(); }
void unpack(const Operand& operand, Scalar& out) { out = operand.scalar(); }
void unpack(const Operand& operand, Dim& out) { out = operand.scalar().to_dim(); }
void unpack(const Operand& operand, int64_t& out) { out = operand.scalar().to_dim().value(); }
void unpack(const Operand& operand, double& out) { out = operand.scalar().to_double(); }
void unpack(const Operand& operand, bool& out) { out = operand.scalar().to_bool(); }
void unpack(const Operand& operand, std::string_view& out) { out = operand.string(); }

void unpack(const Operand& operand, DType& out) {
  const auto number = unpacked<int64_t>(operand);
  const std::optional<DType> dtype = dtype_from_c10(number);
  if (!dtype) refuse("ONNX has nothing like PyTorch's dtype number {}", number);
  out = *dtype;
}

void unpack(const Operand& operand, Values& out) { unpack_list(operand, out); }
void unpack(const Operand& operand, std::vector<Quantized>& out) { unpack_list(operand, out); }
void unpack(const Operand& operand, std::vector<Scalar>& out) { unpack_list(operand, out); }
void unpack(const Operand& operand, Shape& out) { unpack_list(operand, out); }
void unpack(const Operand& operand, Ints& out) { unpack_list(operand, out); }
void unpack(const Operand& operand, std::vector<double>& out) { unpack_list(operand, out); }
void unpack(const Operand& operand, std::vector<bool>& out) { unpack_list(operand, out); }

}  // namespace pt2onnx::lower
