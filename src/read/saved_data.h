#pragma once

// Making and taking apart `Data`. Whatever has not the expected form is a damaged file.

#include <string>
#include <string_view>
#include <vector>

#include "program/data.h"

namespace pt2onnx::read {

DataPtr make_data(Data data);
DataPtr none_data();
DataPtr bool_data(bool value);
DataPtr int_data(int64_t value);
DataPtr float_data(double value);
DataPtr string_data(std::string_view text);
/// Checks that the view lies within its storage.
Data tensor_data(SavedTensor tensor);

int64_t int_of(const DataPtr& data);
const std::string& string_of(const DataPtr& data);
const SavedTensor& tensor_of(const DataPtr& data);
/// Of a list or a tuple.
const std::vector<DataPtr>& items_of(const DataPtr& data);
const DataPtr& item_of(const DataPtr& data, int64_t index);
Ints ints_of(const DataPtr& data);

[[noreturn]] void refuse_meta_weights();

}  // namespace pt2onnx::read
