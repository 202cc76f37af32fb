#include "read/pt2/package.h"

#include "read/archive.h"
#include "read/limits.h"
#include "read/pickle.h"
#include "read/pt2/exported_program.h"
#include "read/pt2/graph_reader.h"
#include "read/saved_data.h"

namespace pt2onnx::read {
namespace {

constexpr std::string_view kOldGraph = "serialized_exported_program.json";
constexpr std::string_view kModels = "models/";
constexpr std::string_view kJson = ".json";

std::vector<std::string> model_names(const Archive& archive) {
  std::vector<std::string> names;
  for (const auto& entry : archive.entries()) {
    const std::string_view name = entry.first;
    if (!name.starts_with(kModels) || !name.ends_with(kJson)) continue;
    names.emplace_back(name.substr(kModels.size(), name.size() - kModels.size() - kJson.size()));
  }
  return names;
}

/// `torch.export.load` takes the program called `model`.
std::string chosen_model(const Archive& archive) {
  if (archive.contains("models/model.json")) return "model";
  const std::vector<std::string> names = model_names(archive);
  if (names.size() == 1) return names[0];
  throw Error(kBadFile, "the file holds {} programs, and none is called `model`", names.size())
      .help("save the one to convert on its own:\n  torch.export.save(program, \"model.pt2\")");
}

DataPtr read_nested_pickle(const Archive& archive, std::string_view entry) {
  return read_pickle(Archive(archive.storage(entry)), "data");
}

void add_pickled_weights(const Archive& archive, std::string_view entry, Weights& weights) {
  if (archive.storage(entry)->size() == 0) return;
  const DataPtr dict = read_nested_pickle(archive, entry);
  if (dict->kind != Data::Kind::kDict) damaged("`{}` is not a dict of weights", entry);
  for (size_t i = 0; i < dict->items.size(); i += 2) weights.emplace(string_of(dict->items[i]), dict->items[i + 1]);
}

Ints static_sizes(Json sizes) {
  Ints values;
  for (const Json size : sizes) values.push_back(size["as_int"].integer());
  return values;
}

DataPtr read_listed_weight(const Archive& archive, const std::string& folder, Json weight) {
  const std::string entry = folder + std::string(weight["path_name"].string());
  if (weight["use_pickle"].boolean()) {
    if (weight.find("tensor_meta")) return read_nested_pickle(archive, entry);
    throw Error(kUnsupportedUse, "the model's attribute `{}` is a custom object, not a tensor", weight.key());
  }
  const Json meta = weight["tensor_meta"];
  if (meta["device"]["type"].string() == "meta") refuse_meta_weights();
  return make_data(tensor_data({.storage = archive.storage(entry),
                                .dtype = serialized_dtype(meta["dtype"]),
                                .sizes = static_sizes(meta["sizes"]),
                                .strides = static_sizes(meta["strides"]),
                                .offset = meta["storage_offset"]["as_int"].integer()}));
}

/// `group` is `weights` or `constants`.
void add_weights(const Archive& archive, const std::string& model, std::string_view group, Weights& weights) {
  const std::string folder = fmt::format("data/{}/", group);
  const std::string pickled = folder + model + ".pt";
  if (archive.contains(pickled)) return add_pickled_weights(archive, pickled, weights);
  const JsonDocument listing(archive.text(fmt::format("{}{}_{}_config.json", folder, model, group)));
  for (const Json weight : listing.root()["config"]) {
    weights.emplace(weight.key(), read_listed_weight(archive, folder, weight));
  }
}

Program read_graph(const Archive& archive, std::string_view entry, FunctionRef<Weights()> load_weights) {
  archive.text(entry);  // Checks it.
  return read_exported_program(*archive.storage(entry), load_weights);
}

}  // namespace

bool is_pt2_package(const Archive& archive) {
  return archive.contains(kOldGraph) || (archive.contains("archive_format") && !model_names(archive).empty());
}

Program read_pt2_package(const Archive& archive) {
  if (archive.contains(kOldGraph)) {
    return read_graph(archive, kOldGraph, [&] {
      Weights weights;
      add_pickled_weights(archive, "serialized_state_dict.pt", weights);
      add_pickled_weights(archive, "serialized_constants.pt", weights);
      return weights;
    });
  }
  const std::string model = chosen_model(archive);
  return read_graph(archive, fmt::format("{}{}{}", kModels, model, kJson), [&] {
    Weights weights;
    add_weights(archive, model, "weights", weights);
    add_weights(archive, model, "constants", weights);
    return weights;
  });
}

}  // namespace pt2onnx::read
