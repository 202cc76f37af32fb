#pragma once

#include "support/error.h"
#include "target/profile.h"

namespace pt2onnx::legalize {

/// The model needs a newer opset.
inline constexpr Code kOpsetTooOld{"opset-too-old"};
inline constexpr Code kTargetLimit{"target-limit"};

// The steps, in their order. Each works on `Builder::current()`, and reports to its diagnostics.

/// Turns complex values, inputs and outputs too, into reals with a last axis of 2. It runs before `optimize`.
void remove_complex();

/// Makes operators treat NaN and the infinities as PyTorch does, on a target with a quirk about them. Pools, sorts and
/// roots that only see what learned layers computed stay one node, so that ordinary networks pay nothing.
void keep_special_values(const Profile& profile);

/// For a target without float64: steps between float32 values are done in float32, unless a result hangs on the digits.
void narrow_float64(const Profile& target);

/// For a target whose sizes cannot depend on data: computes a mixture of experts at fixed sizes.
void even_out_ragged_products();

/// For the same: computes both sides of an If in which such a size begins.
void flatten_searching_branches(const Profile& target);

/// For the same: keeps tensors of such sizes in padded ones, if all their uses allow it and none is an output.
/// With `is_optional` the target only runs them slowly, so the padded ones must be of fixed and moderate sizes.
void pad_data_sizes(bool is_optional);

/// For a target that cannot stop: reports each check that is left.
void refuse_checks(const Profile& target);

/// Expands sizes, then rewrites each node into ones that the target can express and run. Nodes keep their pinned
/// meaning, so the graph can still be rewritten.
void legalize(const Profile& target);

/// For a target that computes on the host all that a size depends on: ends that where a size is read from a tensor.
void fence_data_sizes();

/// Refuses the dtypes and the dynamic sizes that are left, and that the target cannot run.
void hold_to_limits(const Profile& target);

/// Respells each node, in place, as the target opset writes it: inputs that were attributes then, older names, few
/// attributes at their defaults. After it the graph can only be scheduled and written.
void respell(const Profile& target);

}  // namespace pt2onnx::legalize
