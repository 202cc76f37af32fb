#include "interpret/values/saved.h"

#include "graph/algebra.h"
#include "graph/builder.h"
#include "interpret/values/containers.h"

namespace pt2onnx::interpret {
namespace {

Constant constant_of(const SavedTensor& saved) {
  if (!saved.storage) throw Error(kBadFile, "the file is damaged: a tensor has no values");
  return Constant::view(saved.storage, is_quantized(saved.dtype) ? component_dtype(saved.dtype) : saved.dtype,
                        saved.sizes, saved.strides, saved.offset);
}

/// Saved things exist from the start, even if they are first met in a branch.
const View* saved_storage(Value contents, Shape strides) {
  const View* view = new_tensor(contents, std::move(strides))->view;
  view->storage->born = 0;
  return view;
}

}  // namespace

lower::Quantized quantization_of(const Data& data, DType integers) {
  const auto parameter = [&](size_t position, DType dtype) {
    if (position >= data.items.size()) throw Error(kBadFile, "the file is damaged: a quantized tensor has no scale");
    const Data& given = *data.items[position];
    if (!given.tensor) return plain_item(given).number().as(dtype);
    const Constant saved = constant_of(*given.tensor);
    return constant(dtype, saved.sizes(), saved.doubles());
  };
  // Quantized embeddings have fractional zero points.
  const bool is_fractional =
      data.items.size() > 1 && data.items[1]->tensor && is_floating(data.items[1]->tensor->dtype);
  lower::Quantized quantization{
      {}, parameter(0, DType::kFloat32), parameter(1, is_fractional ? DType::kFloat32 : integers)};
  if (data.items.size() > 2) quantization.axis = data.items[2]->integer;
  return quantization;
}

Item plain_item(const Data& data) {
  switch (data.kind) {
    case Data::Kind::kNone:
      return {};
    case Data::Kind::kBool:
      return data.integer != 0;
    case Data::Kind::kInt:
      return data.integer;
    case Data::Kind::kFloat:
      return data.real;
    case Data::Kind::kComplex:
      return Scalar::complex(data.real, data.imaginary);
    case Data::Kind::kString:
      return Item::string(data.text);
    case Data::Kind::kList:
    case Data::Kind::kTuple: {
      const Nested nested;
      Items items;
      for (const DataPtr& item : data.items) items.push_back(plain_item(*item));
      return data.kind == Data::Kind::kList ? new_list(std::move(items)) : Item::tuple(std::move(items));
    }
    default:
      throw Error(kBadFile, "the file is damaged: it has a tensor or an object where a plain value belongs");
  }
}

Tensor* SavedTensors::load(const Data& data, const std::string& name) {
  const SavedTensor& saved = *data.tensor;
  if (const auto found = tensors_.find(&saved); found != tensors_.end()) return found->second;
  Tensor* tensor = tensor_of(view_of(saved, name));
  tensor->born = 0;
  if (is_quantized(saved.dtype)) tensor->quantization = quantization_of(data, tensor->dtype());
  return tensors_[&saved] = tensor;
}

const View* SavedTensors::view_of(const SavedTensor& saved, const std::string& name) {
  const Constant tensor = constant_of(saved);
  Builder& builder = Builder::current();
  Shared& shared = storages_[{saved.storage.get(), saved.dtype}];
  const View*& view = shared.views[{saved.offset, saved.sizes, saved.strides}];
  if (view != nullptr) return view;

  const Value value = name.empty() ? builder.add_constant(tensor) : builder.add_weight(name, tensor, is_opaque_);
  const Shape strides = to_shape(saved.strides);
  const int64_t capacity = saved.storage->size() / byte_width(tensor.dtype());
  if (shared.whole == nullptr) {
    builder.announce_weights(saved.storage->size());
    const std::optional<Ints> order = memory_order(value.shape(), strides);
    const bool is_whole = tensor.numel() == capacity && order && is_dense_in(value.shape(), strides, *order);
    shared.saved_contents =
        is_whole ? value : builder.add_constant(Constant::view(saved.storage, tensor.dtype(), {capacity}, {1}, 0));
    shared.whole = saved_storage(shared.saved_contents, is_whole ? strides : Shape{1});
    if (is_whole) return view = shared.whole;
  }
  // The storage itself is only read if the program writes to it.
  const Step step{Step::Kind::kAsStrided, {saved.sizes, saved.strides, saved.offset}};
  view = derive_view(flat_storage(shared.whole), step, value);
  view->cache = {shared.saved_contents, value, &builder.graph().main()};
  return view;
}

}  // namespace pt2onnx::interpret
