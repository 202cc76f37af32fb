#include "read/pickle_names.h"

#include <map>

#include "read/limits.h"
#include "read/saved_data.h"

namespace pt2onnx::read {
namespace {

using Kind = Data::Kind;

enum QuantizationScheme : int64_t { kPerTensor = 0, kPerChannel = 1, kPerChannelFloat = 4 };

const std::map<std::string_view, DType>& storage_classes() {
  static const std::map<std::string_view, DType> classes = {
      {"torch.BoolStorage", DType::kBool},
      {"torch.ByteStorage", DType::kUInt8},
      {"torch.CharStorage", DType::kInt8},
      {"torch.ShortStorage", DType::kInt16},
      {"torch.IntStorage", DType::kInt32},
      {"torch.LongStorage", DType::kInt64},
      {"torch.HalfStorage", DType::kFloat16},
      {"torch.BFloat16Storage", DType::kBFloat16},
      {"torch.FloatStorage", DType::kFloat32},
      {"torch.DoubleStorage", DType::kFloat64},
      {"torch.ComplexHalfStorage", DType::kComplex32},
      {"torch.ComplexFloatStorage", DType::kComplex64},
      {"torch.ComplexDoubleStorage", DType::kComplex128},
      {"torch.QUInt8Storage", DType::kQUInt8},
      {"torch.QInt8Storage", DType::kQInt8},
      {"torch.QInt32Storage", DType::kQInt32},
      {"torch.UInt16Storage", DType::kUInt16},
      {"torch.UInt32Storage", DType::kUInt32},
      {"torch.UInt64Storage", DType::kUInt64},
      {"torch.Float8_e4m3fnStorage", DType::kFloat8E4M3FN},
      {"torch.Float8_e4m3fnuzStorage", DType::kFloat8E4M3FNUZ},
      {"torch.Float8_e5m2Storage", DType::kFloat8E5M2},
      {"torch.Float8_e5m2fnuzStorage", DType::kFloat8E5M2FNUZ},
      {"torch.storage.UntypedStorage", DType::kUInt8},
  };
  return classes;
}

std::optional<int64_t> number_named(std::string_view name) {
  if (name == "torch.per_tensor_affine") return kPerTensor;
  if (name == "torch.per_channel_affine") return kPerChannel;
  if (name == "torch.per_channel_affine_float_qparams") return kPerChannelFloat;
  if (const auto found = storage_classes().find(name); found != storage_classes().end()) {
    return c10_number(found->second);
  }
  constexpr std::string_view kTorch = "torch.";
  const auto dtype = name.starts_with(kTorch) ? dtype_named(name.substr(kTorch.size())) : std::nullopt;
  return dtype ? std::optional(c10_number(*dtype)) : std::nullopt;
}

DType dtype_of(const DataPtr& data) {
  const auto dtype = dtype_from_c10(int_of(data));
  if (!dtype) damaged("a pickle has an unknown dtype");
  return *dtype;
}

/// From `(storage, offset, sizes, strides, ...)`.
SavedTensor view_of(const DataPtr& arguments) {
  const SavedTensor& storage = tensor_of(item_of(arguments, 0));
  return {.storage = storage.storage,
          .dtype = storage.dtype,
          .sizes = ints_of(item_of(arguments, 2)),
          .strides = ints_of(item_of(arguments, 3)),
          .offset = int_of(item_of(arguments, 1))};
}

/// A trailing dict says that the saved values are yet to be conjugated or negated.
void refuse_pending_signs(const DataPtr& arguments, size_t position) {
  if (arguments->items.size() <= position) return;
  for (const DataPtr& item : arguments->items[position]->items) {
    if (item->kind != Kind::kBool || item->integer == 0) continue;
    throw Error(kUnsupportedUse, "a saved tensor is a lazily conjugated or negated view")
        .help("call `.resolve_conj().resolve_neg()` on it before saving the model");
  }
}

Data rebuild_tensor(const DataPtr& arguments) {
  refuse_pending_signs(arguments, 6);
  return tensor_data(view_of(arguments));
}

Data rebuild_tensor_with_dtype(const DataPtr& arguments) {
  refuse_pending_signs(arguments, 7);
  SavedTensor tensor = view_of(arguments);
  tensor.dtype = dtype_of(item_of(arguments, 6));
  return tensor_data(std::move(tensor));
}

Data rebuild_parameter(const DataPtr& arguments) {
  const DataPtr& plain = item_of(arguments, 0);
  tensor_of(plain);  // Checks that it is one.
  return *plain;
}

Data rebuild_quantized(const DataPtr& arguments) {
  Data data = tensor_data(view_of(arguments));
  const SavedTensor& tensor = *data.tensor;
  const DataPtr& scheme = item_of(arguments, 4);
  const DataPtr& scale = item_of(scheme, 1);
  const DataPtr& zero_point = item_of(scheme, 2);
  bool is_sound = is_quantized(tensor.dtype);
  if (int_of(item_of(scheme, 0)) == kPerTensor) {
    is_sound = is_sound && scale->kind == Kind::kFloat && zero_point->kind == Kind::kInt;
    data.items = {scale, zero_point};
  } else {
    const int64_t axis = int_of(item_of(scheme, 3));
    is_sound = is_sound && axis >= 0 && axis < std::ssize(tensor.sizes) &&
               tensor_of(scale).sizes == Ints{tensor.sizes[axis]} &&
               tensor_of(zero_point).sizes == scale->tensor->sizes;
    data.items = {scale, zero_point, item_of(scheme, 3)};
  }
  if (!is_sound) damaged("a quantized tensor's scales do not fit it");
  return data;
}

/// `(function, type, arguments, attributes)`: a tensor with Python attributes, such as `nn.Buffer` sets.
Data rebuild_with_attributes(const DataPtr& arguments) {
  if (item_of(arguments, 0)->text == kWrapperTensor) {
    return {.kind = Kind::kObject, .text = std::string(kWrapperTensor), .items = {item_of(arguments, 3)}};
  }
  return call_pickled_name(item_of(arguments, 0)->text, item_of(arguments, 2));
}

Data refuse_meta(const DataPtr& /*arguments*/) { refuse_meta_weights(); }
Data refuse_call(const DataPtr& /*arguments*/) { damaged("a pickle calls a tensor class"); }
Data first_argument(const DataPtr& arguments) { return *item_of(arguments, 0); }

Data ordered_dict(const DataPtr& arguments) {
  Data dict{.kind = Kind::kDict};
  if (arguments->items.empty()) return dict;
  for (const DataPtr& pair : items_of(item_of(arguments, 0))) {
    dict.items.insert(dict.items.end(), {item_of(pair, 0), item_of(pair, 1)});
  }
  return dict;
}

Data complex_number(const DataPtr& arguments) {
  const auto part = [&](int64_t index) {
    const DataPtr& number = item_of(arguments, index);
    return number->kind == Kind::kFloat ? number->real : static_cast<double>(int_of(number));
  };
  return {.kind = Kind::kComplex, .real = part(0), .imaginary = part(1)};
}

using Maker = Data (*)(const DataPtr& arguments);

const std::map<std::string_view, Maker>& makers() {
  static const std::map<std::string_view, Maker> table = {
      {"__builtin__.complex", complex_number},
      {"__builtin__.set", first_argument},
      {"_codecs.encode", first_argument},
      {"builtins.complex", complex_number},
      {"builtins.set", first_argument},
      {"collections.OrderedDict", ordered_dict},
      {"torch.Size", first_argument},
      {"torch.Tensor", refuse_call},
      {"torch._export.serde.serialize._reconstruct_fake_tensor", refuse_meta},
      {"torch._tensor._rebuild_from_type_v2", rebuild_with_attributes},
      {"torch._utils._rebuild_meta_tensor_no_storage", refuse_meta},
      {"torch._utils._rebuild_parameter", rebuild_parameter},
      {"torch._utils._rebuild_parameter_with_state", rebuild_parameter},
      {"torch._utils._rebuild_qtensor", rebuild_quantized},
      {"torch._utils._rebuild_tensor", rebuild_tensor},
      {"torch._utils._rebuild_tensor_v2", rebuild_tensor},
      {"torch._utils._rebuild_tensor_v3", rebuild_tensor_with_dtype},
      {kWrapperTensor, refuse_call},
      {"torch.serialization._get_layout", first_argument},
      {"torch.device", first_argument},
      {"torch.jit._pickle.build_boollist", first_argument},
      {"torch.jit._pickle.build_doublelist", first_argument},
      {"torch.jit._pickle.build_intlist", first_argument},
      {"torch.jit._pickle.build_tensorlist", first_argument},
      {"torch.jit._pickle.restore_type_tag", first_argument},
      {"torch.nn.parameter.Parameter", refuse_call},
  };
  return table;
}

Maker maker_named(const std::string& name) {
  const auto found = makers().find(name);
  if (found != makers().end()) return found->second;
  throw Error(kBadFile, "the file holds a pickled `{}`, which cannot be read without running Python", name)
      .help("save only dense tensors, numbers, strings, and lists, tuples and dicts of them");
}

}  // namespace

Data resolve_pickled_name(const std::string& name) {
  if (const auto number = number_named(name)) return {.kind = Kind::kInt, .integer = *number};
  // Integers of 1 to 7 bits, which only describe what a wrapper's tensors hold.
  const bool is_short_integer =
      name.size() > 1 && name.back() >= '1' && name.back() <= '7' &&
      (name.substr(0, name.size() - 1) == "torch.int" || name.substr(0, name.size() - 1) == "torch.uint");
  if (is_short_integer) return {.kind = Kind::kString, .text = name};
  if (!is_data_class(name)) maker_named(name);
  return {.kind = Kind::kObject, .text = name, .items = {none_data()}};
}

Data call_pickled_name(const std::string& name, const DataPtr& arguments) {
  if (is_data_class(name)) return {.kind = Kind::kEnum, .text = name, .items = {arguments}};
  return maker_named(name)(arguments);
}

Data load_pickled_storage(const DataPtr& id, StorageLookup storages) {
  if (string_of(item_of(id, 0)) != "storage") damaged("a pickle refers to something that is not a storage");
  const std::shared_ptr<const Storage> storage = storages(string_of(item_of(id, 2)));
  if (storage && string_of(item_of(id, 3)) == "meta") refuse_meta_weights();
  return tensor_data(
      {.storage = storage, .dtype = dtype_of(item_of(id, 1)), .sizes = {int_of(item_of(id, 4))}, .strides = {1}});
}

}  // namespace pt2onnx::read
