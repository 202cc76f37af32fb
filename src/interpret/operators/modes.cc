#include "interpret/operators/modes.h"

#include "interpret/values/containers.h"
#include "interpret/values/tensor.h"
#include "lower/lowering.h"

namespace pt2onnx::interpret {
namespace {

lower::Operand with_floats_as(const lower::Operand& operand, DType dtype) {
  if (operand.kind() == lower::Operand::Kind::kList) {
    lower::Operands items;
    for (const lower::Operand& item : operand.items()) items.push_back(with_floats_as(item, dtype));
    return items;
  }
  if (operand.kind() != lower::Operand::Kind::kValue) return operand;
  const Value value = operand.value();
  const bool is_eligible = is_floating(value.dtype()) && value.dtype() != DType::kFloat64 && !value.is_sequence();
  return is_eligible ? cast(value, dtype) : value;
}

void blend(const Item& running, Value statistic, const Scalar& momentum) {
  const View* view = running.tensor().view;
  const Value old = read(view);
  write(view, old + (cast(statistic, old.dtype()) - old) * momentum);
}

void update_running_statistics(const BoundCall& call, bool is_per_instance) {
  const Value input = read(call.arguments.front().tensor()).value();
  const Value x = cast(input, computation_dtype(input.dtype()));
  Ints axes = iota(2, x.rank());
  if (!is_per_instance) axes.insert(axes.begin(), 0);
  Dim count = 1;
  for (const int64_t axis : axes) count = count * x.size(axis);
  const Value mean = reduce_mean(x, axes, true);
  const Value variance = reduce_sum((x - mean) * (x - mean), axes, true) / (count - 1);
  const auto per_channel = [&](Value statistic) { return flatten(reduce_mean(statistic, {0})); };
  blend(call["running_mean"], per_channel(mean), number_of(call["momentum"]));
  blend(call["running_var"], per_channel(variance), number_of(call["momentum"]));
}

}  // namespace

void autocast(const BoundCall& call, DType low, const RecordedType* recorded, lower::Operands& arguments) {
  // Devices differ in which operators they cast, and the recorded dtype shows what this one did.
  const bool is_wide = recorded != nullptr && recorded->dtype == DType::kFloat32;
  const bool is_low = !is_wide && call.facts().follows_autocast;
  if (!is_low && !is_wide) return;
  if (!call["dtype"].is_none() || (!arguments.empty() && call.schema->arguments.front().is_aliased)) return;
  for (lower::Operand& argument : arguments) argument = with_floats_as(argument, is_low ? low : DType::kFloat32);
}

void apply_training_effects(const BoundCall& call) {
  const bool is_per_instance = call.is_set("use_input_stats");
  const bool is_training =
      call.is_set("training") || call.is_set("train") || call.name().starts_with("_batch_norm_with_update");
  const bool has_statistics = (is_training || is_per_instance) && !call["running_mean"].is_none();
  if (has_statistics || (is_training && (call.is_set("p") || call.is_set("dropout")))) {
    warn(Error(kTrainingMode,
               "the model was saved in training mode, so the file drops out at random or normalises by each batch")
             .help("call model.eval() before exporting, unless this is intended"));
  }
  if (has_statistics && !call.name().ends_with("_functional")) update_running_statistics(call, is_per_instance);
}

}  // namespace pt2onnx::interpret
