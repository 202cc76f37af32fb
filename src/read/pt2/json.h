#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/function_ref.h"

namespace pt2onnx::read {

class JsonDocument;

/// A value in a `JsonDocument`. Asking for what it is not reports a damaged file.
class Json {
 public:
  enum class Kind : uint8_t { kNull, kBool, kInt, kFloat, kString, kArray, kObject };

  /// Walks an array's items or an object's members.
  struct Iterator {
    const JsonDocument* document;
    uint32_t index;

    Json operator*() const { return {document, index}; }
    Iterator& operator++();
    bool operator==(const Iterator&) const = default;
  };

  Json(const JsonDocument* document, uint32_t index) : document_(document), index_(index) {}

  Kind kind() const;
  /// Its name in the enclosing object.
  std::string_view key() const;
  bool boolean() const;
  int64_t integer() const;
  /// Also takes an integer, and the strings that stand for infinities and NaN.
  double number() const;
  std::string_view string() const;

  Iterator begin() const;
  Iterator end() const;
  size_t size() const;
  std::vector<Json> items() const;
  /// A member that is null counts as absent.
  std::optional<Json> find(std::string_view name) const;
  Json operator[](std::string_view name) const;
  /// The member that is set, in an object that stands for a union.
  Json choice() const;

 private:
  void expect(bool holds, std::string_view what) const;

  const JsonDocument* document_;
  uint32_t index_;
};

/// Names an array or object whose items are handed over one by one as they are read, and not kept.
struct JsonStream {
  std::vector<std::string_view> path;
  FunctionRef<void(Json)> consume;
};

/// Parsed JSON, which may have Python's bare `NaN` and `Infinity`.
class JsonDocument {
 public:
  explicit JsonDocument(std::string_view text, std::span<const JsonStream> streams = {});
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;

  Json root() const { return {this, 0}; }

 private:
  friend class Json;
  class Handler;

  struct Text {
    uint32_t offset = 0;
    uint32_t size = 0;
  };
  /// Values lie in the order of the text, so a container's items follow it.
  struct Entry {
    Json::Kind kind;
    uint32_t extent = 1;  // The entries that it takes, with all that it holds.
    Text key = {};
    uint64_t bits = 0;  // A bool, an integer, a double or a Text.
  };

  std::string_view view(Text text) const { return {characters_.data() + text.offset, text.size}; }

  std::vector<Entry> entries_;
  std::string characters_;
};

}  // namespace pt2onnx::read
