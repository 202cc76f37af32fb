// Protobuf lets a message's fields come in any order, so the large weights are framed here and follow the rest of
// the graph, without ever being part of a message in memory.

#include "onnx/model.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "onnx/protos.h"
#include "onnx/skeleton.h"

namespace pt2onnx::onnx_format {
namespace {

// Parsers take a little less than 2^31 bytes.
constexpr int64_t kLargestModel = (int64_t{1} << 31) - 1024;

// The tag and length that precede a message or a string.
std::string frame(int field, int64_t size) {
  using google::protobuf::internal::WireFormatLite;
  using google::protobuf::io::CodedOutputStream;
  uint8_t bytes[16];
  uint8_t* end = WireFormatLite::WriteTagToArray(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED, bytes);
  end = CodedOutputStream::WriteVarint64ToArray(static_cast<uint64_t>(size), end);
  return {bytes, end};
}

// An initializer up to its data.
std::string embedded_head(const Skeleton::Weight& weight) {
  onnx::TensorProto proto;
  fill_without_data(proto, weight.name, weight.tensor);
  const int64_t data_size = weight.tensor.byte_size();
  const std::string head = proto.SerializeAsString() + frame(onnx::TensorProto::kRawDataFieldNumber, data_size);
  return frame(onnx::GraphProto::kInitializerFieldNumber, std::ssize(head) + data_size) + head;
}

std::string external_initializer(const Skeleton::Weight& weight, const std::string& location, int64_t offset) {
  onnx::TensorProto proto;
  fill_without_data(proto, weight.name, weight.tensor);
  proto.set_data_location(onnx::TensorProto::EXTERNAL);
  const auto add = [&](const char* key, const std::string& value) {
    onnx::StringStringEntryProto& entry = *proto.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  add("location", location);
  add("offset", std::to_string(offset));
  add("length", std::to_string(weight.tensor.byte_size()));
  const std::string bytes = proto.SerializeAsString();
  return frame(onnx::GraphProto::kInitializerFieldNumber, std::ssize(bytes)) + bytes;
}

// A runtime can map a weight that starts on a page. Windows needs 64 KiB, which only large ones are worth.
int64_t alignment(const Constant& tensor) { return tensor.byte_size() >= (1 << 20) ? 64 << 10 : 4 << 10; }

[[noreturn]] void refuse_size() { refuse("even without its weights the model is past protobuf's limit of 2 GB"); }

}  // namespace

OnnxModel::OnnxModel(Graph& graph, int opset, const ModelOptions& options)
    : skeleton_(std::make_unique<Skeleton>(graph, opset, options)) {
  onnx::ModelProto& model = skeleton_->model;
  if (model.ByteSizeLong() > kLargestModel) refuse_size();
  onnx::GraphProto* const proto = model.unsafe_arena_release_graph();
  header_ = model.SerializeAsString();
  graph_ = proto->SerializeAsString();
  model.unsafe_arena_set_allocated_graph(proto);
}

OnnxModel::OnnxModel(OnnxModel&&) noexcept = default;
OnnxModel::~OnnxModel() = default;

const ModelSummary& OnnxModel::summary() const { return skeleton_->summary; }

FileContents OnnxModel::begin_file(int64_t initializers_size) const {
  FileContents file;
  file.append(header_);
  file.append(frame(onnx::ModelProto::kGraphFieldNumber, std::ssize(graph_) + initializers_size));
  file.append(graph_);
  return file;
}

void OnnxModel::check() {
  if (needs_check_) check_skeleton(*skeleton_);
  needs_check_ = false;
}

std::optional<FileContents> OnnxModel::as_one_file() const {
  const std::vector<Skeleton::Weight>& weights = skeleton_->streamed_weights;
  std::vector<std::string> heads;
  int64_t size = 0;
  for (const Skeleton::Weight& weight : weights) {
    size += std::ssize(heads.emplace_back(embedded_head(weight))) + weight.tensor.byte_size();
  }
  FileContents file = begin_file(size);
  for (size_t i = 0; i < weights.size(); ++i) {
    file.append(heads[i]);
    file.append(weights[i].tensor);
  }
  return file.size() <= kLargestModel ? std::optional(std::move(file)) : std::nullopt;
}

OnnxModel::WithExternalData OnnxModel::with_external_data(const std::string& location) const {
  FileContents data;
  std::string initializers;
  for (const Skeleton::Weight& weight : skeleton_->streamed_weights) {
    const int64_t step = alignment(weight.tensor);
    data.append(std::string(static_cast<size_t>((step - data.size() % step) % step), '\0'));
    initializers += external_initializer(weight, location, data.size());
    data.append(weight.tensor);
  }
  FileContents model = begin_file(std::ssize(initializers));
  model.append(initializers);
  if (model.size() > kLargestModel) refuse_size();
  return {std::move(model), std::move(data)};
}

}  // namespace pt2onnx::onnx_format
