#include "fuzzer.h"
#include "read/saved_data.h"
#include "read/script/parser.h"

void pt2onnx::fuzz(std::string_view input) {
  const std::vector<DataPtr> constants(4, read::none_data());
  const read::CodeFile file{.entry = "code/__torch__.py", .package = "__torch__", .text = input};
  read::CodeContext context{.constants = constants};
  ScriptModule module;
  declare_enums(file, context);
  parse_code(file, context, module);
}
