#include "read/identify.h"

#include <string>

#include "read/archive.h"

namespace pt2onnx::read {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kSaveProgram =
    "  torch.export.save(torch.export.export(model.eval(), example_args), \"model.pt2\")";

[[noreturn]] void reject(std::string_view what, std::string_view advice) {
  throw Error(kBadFile, "this is {}", what).help("{}", advice);
}

/// `load` is the Python that gives `model` its weights.
[[noreturn]] void reject_with_recipe(std::string_view what, std::string_view load) {
  reject(what, fmt::format("with the model's Python code at hand, save its program:\n{}{}", load, kSaveProgram));
}

[[noreturn]] void reject_weights(std::string_view what, std::string_view loader) {
  reject_with_recipe(fmt::format("{}: it has weights, but not the model's computation", what),
                     fmt::format("  model = MyModel()\n  model.load_state_dict({})\n", loader));
}

/// A pickled module starts with its class, and then makes an instance without arguments.
bool is_pickled_object(std::string_view pickle) {
  const std::string_view start = pickle.substr(0, 300);
  const size_t instance = start.find(")\x81");
  return instance != std::string_view::npos && start.substr(0, instance).find('}') == std::string_view::npos &&
         start.substr(0, instance).find("OrderedDict") == std::string_view::npos;
}

}  // namespace

void reject_folder() {
  reject_with_recipe("a folder, not a .pt2 or TorchScript file",
                     "  model = MyModel()  # or, for a Hugging Face folder, AutoModel.from_pretrained(folder)\n");
}

void reject_non_zip(std::string_view bytes) {
  if (bytes.empty()) reject("an empty file", "a download or save probably failed; fetch or save the model again");
  if (bytes.starts_with("version https://git-lfs")) {
    reject("a Git LFS pointer, not the model that it stands for", "run `git lfs install && git lfs pull` to fetch it");
  }
  if (bytes.starts_with("\x80") && bytes.substr(0, 32).find("\x8a\x0a\x6c\xfc\x9c\x46") != std::string_view::npos) {
    reject_weights("a checkpoint in the older format of `torch.save`", "torch.load(path)");
  }
  if (bytes.size() > 9 && bytes.substr(4, 5) == "\0\0\0\0{"sv) {
    reject_weights("a safetensors file", "safetensors.torch.load_file(path)");
  }
  if (bytes.starts_with("GGUF")) reject_with_recipe("a GGUF file, which has no PyTorch program", "");
  // A ModelProto starts with its small IR version, followed by one of its next fields.
  if (bytes.size() > 2 && bytes[0] == '\x08' && "\x12\x1a\x22\x28\x32\x3a\x42"sv.find(bytes[2]) != bytes.npos) {
    reject_with_recipe("an ONNX model already, and the input has to be a .pt2 or TorchScript file", "");
  }
  if (bytes.starts_with("\x1f\x8b")) reject("a gzip file", "unpack it, and convert the model inside");
  if (bytes.starts_with("<")) reject("a web page, not a model", "check the address of the download, and its login");
  reject_with_recipe("neither a .pt2 nor a TorchScript file", "");
}

void reject_archive(const Archive& archive) {
  if (archive.has_folder("data/aotinductor/")) {
    reject_with_recipe("an AOTInductor package: it has machine code, but no graph", "");
  }
  if (archive.contains("model.json")) {
    reject(
        "a TorchScript file from before PyTorch 1.6",
        fmt::format("load it in PyTorch 1.6 and save it again:\n  torch.jit.save(torch.jit.load(path), \"model.pt\")\n"
                    "or export the model from its Python code:\n{}",
                    kSaveProgram));
  }
  if (!archive.contains("data.pkl")) {
    reject_with_recipe("a zip archive, but neither a .pt2 nor a TorchScript file (if one is inside, unzip it)", "");
  }
  if (archive.has_folder("code/")) reject("a damaged TorchScript file: it has no constants", "save it again");
  if (is_pickled_object(archive.text("data.pkl"))) {
    reject_with_recipe("a module pickled by `torch.save`: it names Python classes, but does not hold their code",
                       "  model = torch.load(path, weights_only=False)  # runs code: only for a file you trust\n");
  }
  reject_weights("a checkpoint from `torch.save`", "torch.load(path)");
}

}  // namespace pt2onnx::read
