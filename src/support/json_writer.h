#pragma once

#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "support/printable.h"

namespace pt2onnx::inline support {

/// Indented JSON that is plain ASCII, whatever bytes its strings were given.
class JsonWriter {
 public:
  JsonWriter() { writer_.SetIndent(' ', 2); }

  void begin_object() { writer_.StartObject(); }
  void end_object() { writer_.EndObject(); }
  void begin_array() { writer_.StartArray(); }
  void end_array() { writer_.EndArray(); }
  JsonWriter& key(std::string_view name) {
    string(name);
    return *this;
  }
  void string(std::string_view text) {
    const std::string valid = valid_utf8(text);
    writer_.String(valid.data(), static_cast<rapidjson::SizeType>(valid.size()));
  }
  void integer(int64_t number) { writer_.Int64(number); }
  void boolean(bool truth) { writer_.Bool(truth); }
  void null() { writer_.Null(); }

  std::string text() const { return std::string(buffer_.GetString(), buffer_.GetSize()) + '\n'; }

 private:
  rapidjson::StringBuffer buffer_;
  rapidjson::PrettyWriter<rapidjson::StringBuffer, rapidjson::UTF8<>, rapidjson::ASCII<>> writer_{buffer_};
};

}  // namespace pt2onnx::inline support
