#pragma once

// Calls a plain function with operands, converting each to its parameter's type.

#include <utility>

#include "lower/operand.h"

namespace pt2onnx::lower {

/// The type of a parameter whose argument cannot change the result, such as `cudnn_enable`.
struct Ignored {};

/// What a parameter accepts, so that it can be checked against the schema and found by type promotion.
struct ParameterType {
  enum class Base : uint8_t { kAny, kTensor, kQuantized, kScalar, kInt, kFloat, kBool, kDType, kString };
  Base base = Base::kAny;
  bool is_list = false;
  bool is_optional = false;
};

// Those that need a known number (int64_t, double, bool) refuse the model if they get a run-time one.
void unpack(const Operand& operand, Ignored& out);
void unpack(const Operand& operand, Operand& out);
void unpack(const Operand& operand, Value& out);
void unpack(const Operand& operand, Quantized& out);
void unpack(const Operand& operand, Scalar& out);
void unpack(const Operand& operand, Dim& out);
void unpack(const Operand& operand, int64_t& out);
void unpack(const Operand& operand, double& out);
void unpack(const Operand& operand, bool& out);
void unpack(const Operand& operand, DType& out);
void unpack(const Operand& operand, std::string_view& out);
void unpack(const Operand& operand, Values& out);  // A None item is an absent value.
void unpack(const Operand& operand, std::vector<Quantized>& out);
void unpack(const Operand& operand, std::vector<Scalar>& out);
void unpack(const Operand& operand, Shape& out);
void unpack(const Operand& operand, Ints& out);
void unpack(const Operand& operand, std::vector<double>& out);
void unpack(const Operand& operand, std::vector<bool>& out);

template <typename T>
void unpack(const Operand& operand, std::optional<T>& out) {
  if (!operand.is_none()) unpack(operand, out.emplace());
}

template <typename T>
T unpacked(const Operand& operand) {
  T out{};
  unpack(operand, out);
  return out;
}

template <typename T>
inline constexpr ParameterType kParameterType{};
template <>
inline constexpr ParameterType kParameterType<Value>{ParameterType::Base::kTensor};
template <>
inline constexpr ParameterType kParameterType<Quantized>{ParameterType::Base::kQuantized};
template <>
inline constexpr ParameterType kParameterType<Scalar>{ParameterType::Base::kScalar};
template <>
inline constexpr ParameterType kParameterType<Dim>{ParameterType::Base::kInt};
template <>
inline constexpr ParameterType kParameterType<int64_t>{ParameterType::Base::kInt};
template <>
inline constexpr ParameterType kParameterType<double>{ParameterType::Base::kFloat};
template <>
inline constexpr ParameterType kParameterType<bool>{ParameterType::Base::kBool};
template <>
inline constexpr ParameterType kParameterType<DType>{ParameterType::Base::kDType};
template <>
inline constexpr ParameterType kParameterType<std::string_view>{ParameterType::Base::kString};
template <typename T>
inline constexpr ParameterType kParameterType<std::vector<T>>{kParameterType<T>.base, true};
template <typename T>
inline constexpr ParameterType kParameterType<std::optional<T>>{kParameterType<T>.base, kParameterType<T>.is_list,
                                                                true};

/// A function of any signature. Equal signatures share one `invoke`.
struct AdaptedFunction {
  void (*function)() = nullptr;
  Operand (*invoke)(void (*function)(), const Operand* arguments) = nullptr;
  const ParameterType* parameters = nullptr;
  size_t parameter_count = 0;
};

template <typename Result, typename... Parameters>
struct Adapter {
  // One longer, since an array cannot be empty.
  static constexpr ParameterType kParameters[] = {kParameterType<std::decay_t<Parameters>>..., {}};  // NOLINT

  template <size_t... kIndex>
  static Operand call(Result (*function)(Parameters...), [[maybe_unused]] const Operand* arguments,
                      std::index_sequence<kIndex...> /*unused*/) {
    return function(unpacked<std::decay_t<Parameters>>(arguments[kIndex])...);
  }
  static Operand invoke(void (*function)(), const Operand* arguments) {
    return call(reinterpret_cast<Result (*)(Parameters...)>(function), arguments,
                std::index_sequence_for<Parameters...>());
  }
};

template <typename Result, typename... Parameters>
AdaptedFunction adapt(Result (*function)(Parameters...)) {
  using Type = Adapter<Result, Parameters...>;
  return {reinterpret_cast<void (*)()>(function), &Type::invoke, Type::kParameters, sizeof...(Parameters)};
}

}  // namespace pt2onnx::lower
