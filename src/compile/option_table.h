#pragma once

// Every option, once. The command's flags and help, Python's keywords and the docs' table all follow from here.

#include <string_view>
#include <variant>

#include "pt2onnx/pt2onnx.h"

namespace pt2onnx {

struct Option {
  template <typename T>
  using Member = T ConvertOptions::*;

  struct Field {
    const char* name;
    std::variant<Member<bool>, Member<std::optional<bool>>, Member<custom::AtenFallback>, Member<std::optional<int>>,
                 Member<std::string>, Member<std::vector<std::string>>, Member<std::map<std::string, std::string>>,
                 Member<std::map<std::string, int>>>
        member;
  };
  /// `inspect` has no output, and Python's `export` no model file.
  enum class Needs : uint8_t { kNothing, kOutput, kModelFile };

  /// Flags that share a field exclude each other. One whose field is a list or a map may be repeated.
  Field field;
  std::string_view flag;
  /// What the help calls the flag's value. FILE and DIR are paths, and one that ends in `,...` is split at commas.
  std::string_view value = {};
  /// What a flag without a value stores.
  int setting = 1;
  /// Python's. For a flag without a value it includes the argument that means the same, as in `optimize=False`.
  std::string_view keyword;
  std::string_view group;
  std::string_view help;
  /// Markdown that follows the help in the docs.
  std::string_view details = {};
  Needs needs = Needs::kNothing;

  bool takes_path() const { return value == "FILE" || value == "DIR" || value == "NAME|FILE"; }
};

const std::vector<Option>& option_table();

}  // namespace pt2onnx
