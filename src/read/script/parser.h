#pragma once

#include <string_view>

#include "program/program.h"
#include "read/script/expression_parser.h"

namespace pt2onnx::read {

/// One file under `code/`.
struct CodeFile {
  std::string_view entry;
  std::string package;  // Such as `__torch__.a.b`.
  std::string_view text;
  int32_t first_position = 0;  // A statement's position is this plus its offset in the text.
};

/// Notes the file's enums, which must all be known before any file is parsed.
void declare_enums(const CodeFile& file, CodeContext& context);
/// Adds the file's classes and functions to the module.
void parse_code(const CodeFile& file, CodeContext& context, ScriptModule& module);

}  // namespace pt2onnx::read
