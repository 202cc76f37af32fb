#include "onnx/schema_registry.h"

#include <onnx/defs/operator_sets.h>

#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_map>

namespace pt2onnx::onnx_format {
namespace {

struct SchemaSource {
  const char* op_type;
  int since_version;
  onnx::OpSchema (*build)();
};

#define ONNX_SCHEMA(op_type, version) {#op_type, version, onnx::GetOpSchema<onnx::op_type##_Onnx_ver##version>},
constexpr SchemaSource kSources[] = {
#include <onnx/schema_list.inc>
};
#undef ONNX_SCHEMA

class LazyRegistry final : public onnx::ISchemaRegistry {
 public:
  LazyRegistry() {
    for (const SchemaSource& source : kSources) slots_[source.op_type][source.since_version].build = source.build;
  }

  const onnx::OpSchema* GetSchema(const std::string& op_type, int opset, const std::string& domain) const override {
    const auto versions = slots_.find(op_type);
    if (!domain.empty() || versions == slots_.end()) return nullptr;
    const auto next = versions->second.upper_bound(opset);
    if (next == versions->second.begin()) return nullptr;
    const Slot& slot = std::prev(next)->second;
    const std::lock_guard lock(mutex_);
    if (!slot.schema) {
      auto schema = std::make_unique<onnx::OpSchema>(slot.build());
      schema->Finalize();
      slot.schema = std::move(schema);
    }
    return slot.schema.get();
  }

 private:
  struct Slot {
    onnx::OpSchema (*build)() = nullptr;
    mutable std::unique_ptr<const onnx::OpSchema> schema;
  };

  std::unordered_map<std::string_view, std::map<int, Slot>> slots_;
  mutable std::mutex mutex_;
};

}  // namespace

const onnx::ISchemaRegistry& schema_registry() {
  static const LazyRegistry registry;
  return registry;
}

}  // namespace pt2onnx::onnx_format
