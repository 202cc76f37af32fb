#include "read/pt2/json.h"

#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <bit>
#include <cmath>

#include "read/limits.h"
#include "read/whole_number.h"

namespace pt2onnx::read {

/// Receives RapidJSON's events. Its own document would hold all of a large graph at several times its size.
class JsonDocument::Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  Handler(JsonDocument& document, std::span<const JsonStream> streams) : document_(document), streams_(streams) {}

  bool Null() { return add_leaf(Json::Kind::kNull, 0); }
  bool Bool(bool value) { return add_leaf(Json::Kind::kBool, value); }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return add_leaf(Json::Kind::kString, std::bit_cast<uint64_t>(store(text, size)));
  }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (const auto integer = parse_whole<int64_t>({text, size})) return add_leaf(Json::Kind::kInt, *integer);
    const auto real = parse_whole<double>({text, size});
    return real && add_leaf(Json::Kind::kFloat, std::bit_cast<uint64_t>(*real));
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    key_ = store(text, size);
    return true;
  }
  bool StartObject() { return open(Json::Kind::kObject); }
  bool StartArray() { return open(Json::Kind::kArray); }
  bool EndObject(rapidjson::SizeType /*count*/) { return close(); }
  bool EndArray(rapidjson::SizeType /*count*/) { return close(); }

 private:
  struct Container {
    uint32_t index;
    size_t characters_before_items;
    const JsonStream* stream = nullptr;
  };

  Text store(const char* text, uint32_t size) {
    const Text stored{static_cast<uint32_t>(document_.characters_.size()), size};
    document_.characters_.append(text, size);
    return stored;
  }

  uint32_t add(Json::Kind kind, uint64_t bits) {
    const size_t index = document_.entries_.size();
    kJsonValues.check(static_cast<int64_t>(index));
    document_.entries_.push_back({.kind = kind, .key = key_, .bits = bits});
    key_ = {};
    return static_cast<uint32_t>(index);
  }

  bool add_leaf(Json::Kind kind, uint64_t bits) { return finish(add(kind, bits)); }

  bool open(Json::Kind kind) {
    open_.push_back({add(kind, 0), document_.characters_.size()});
    kJsonNesting.check(std::ssize(open_));
    for (const JsonStream& stream : streams_) {
      if (is_at(stream.path)) open_.back().stream = &stream;
    }
    return true;
  }

  bool is_at(const std::vector<std::string_view>& path) const {
    if (path.size() + 1 != open_.size()) return false;
    for (size_t i = 0; i < path.size(); ++i) {
      if (Json(&document_, open_[i + 1].index).key() != path[i]) return false;
    }
    return true;
  }

  bool close() {
    const uint32_t index = open_.back().index;
    open_.pop_back();
    document_.entries_[index].extent = static_cast<uint32_t>(document_.entries_.size()) - index;
    return finish(index);
  }

  bool finish(uint32_t index) {
    if (open_.empty() || open_.back().stream == nullptr) return true;
    open_.back().stream->consume(Json(&document_, index));
    document_.entries_.resize(index);
    document_.characters_.resize(open_.back().characters_before_items);
    return true;
  }

  JsonDocument& document_;
  std::span<const JsonStream> streams_;
  std::vector<Container> open_;
  Text key_;
};

JsonDocument::JsonDocument(std::string_view text, std::span<const JsonStream> streams) {
  ReadLimit{"bytes of JSON", INT32_MAX}.check(std::ssize(text));
  rapidjson::MemoryStream stream(text.data(), text.size());
  Handler handler(*this, streams);
  // Numbers come as text because `from_chars` rounds correctly, and RapidJSON does not always.
  const rapidjson::ParseResult result =
      rapidjson::Reader().Parse<rapidjson::kParseNanAndInfFlag | rapidjson::kParseNumbersAsStringsFlag>(stream,
                                                                                                        handler);
  if (!result) damaged("bad JSON at byte {}: {}", result.Offset(), rapidjson::GetParseError_En(result.Code()));
}

Json::Iterator& Json::Iterator::operator++() {
  index += document->entries_[index].extent;
  return *this;
}

Json::Kind Json::kind() const { return document_->entries_[index_].kind; }
std::string_view Json::key() const { return document_->view(document_->entries_[index_].key); }

void Json::expect(bool holds, std::string_view what) const {
  if (!holds) damaged("the JSON value `{}` is not {}", key(), what);
}

bool Json::boolean() const {
  expect(kind() == Kind::kBool, "true or false");
  return document_->entries_[index_].bits != 0;
}

int64_t Json::integer() const {
  expect(kind() == Kind::kInt || kind() == Kind::kBool, "an integer of 64 bits");
  return static_cast<int64_t>(document_->entries_[index_].bits);
}

double Json::number() const {
  if (kind() == Kind::kFloat) return std::bit_cast<double>(document_->entries_[index_].bits);
  if (kind() != Kind::kString) return static_cast<double>(integer());
  const auto value = parse_whole<double>(string());
  expect(value && !std::isfinite(*value), "a number");
  return *value;
}

std::string_view Json::string() const {
  expect(kind() == Kind::kString, "a string");
  return document_->view(std::bit_cast<JsonDocument::Text>(document_->entries_[index_].bits));
}

Json::Iterator Json::begin() const {
  expect(kind() >= Kind::kArray, "an array or an object");
  return {document_, index_ + 1};
}

Json::Iterator Json::end() const { return {document_, index_ + document_->entries_[index_].extent}; }

size_t Json::size() const {
  size_t count = 0;
  for ([[maybe_unused]] const Json item : *this) ++count;
  return count;
}

std::vector<Json> Json::items() const {
  std::vector<Json> all;
  for (const Json item : *this) all.push_back(item);
  return all;
}

std::optional<Json> Json::find(std::string_view name) const {
  for (const Json member : *this) {
    if (member.key() == name && member.kind() != Kind::kNull) return member;
  }
  return std::nullopt;
}

Json Json::operator[](std::string_view name) const {
  const std::optional<Json> member = find(name);
  if (!member) damaged("its JSON lacks `{}`", name);
  return *member;
}

Json Json::choice() const {
  for (const Json member : *this) {
    if (member.kind() != Kind::kNull) return member;
  }
  damaged("the JSON value `{}` is empty", key());
}

}  // namespace pt2onnx::read
