#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "program/data.h"
#include "support/function_ref.h"

namespace pt2onnx::read {

class Archive;

/// Finds the bytes of the storage with a key. Null gives tensors that have only a type.
using StorageLookup = FunctionRef<std::shared_ptr<const Storage>(const std::string& key)>;

/// Reads a pickle of protocol 2 to 5 as plain data. It knows a fixed list of names, and runs nothing.
DataPtr read_pickle(std::string_view pickle, StorageLookup storages);
/// Reads `<stem>.pkl`, whose storages are in the folder `<stem>`.
DataPtr read_pickle(const Archive& archive, const std::string& stem);

}  // namespace pt2onnx::read
