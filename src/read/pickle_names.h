#pragma once

// The names that a pickle may use, and the data that each stands for.

#include <string>

#include "read/pickle.h"

namespace pt2onnx::read {

inline bool is_script_class(std::string_view name) { return name.starts_with("__torch__."); }

/// Their instances are read as plain data. torchao's describe its quantized tensors, which the graph takes apart.
inline bool is_data_class(std::string_view name) { return is_script_class(name) || name.starts_with("torchao."); }

/// A tensor that only wraps others is a kObject of this class, whose one item is the dict of its attributes.
inline constexpr std::string_view kWrapperTensor = "torch._utils._rebuild_wrapper_subclass";

/// A dtype, storage class or quantization scheme is its c10 number; a function or class is a kObject with its name.
/// Refuses a name that is not on the list.
Data resolve_pickled_name(const std::string& name);
/// What calling a function or class from the list gives.
Data call_pickled_name(const std::string& name, const DataPtr& arguments);
/// The storage that a persistent id names, as a tensor of all its elements.
Data load_pickled_storage(const DataPtr& id, StorageLookup storages);

}  // namespace pt2onnx::read
