#include "hand_over.h"

#include "support/paths.h"
#include "support/system.h"

namespace pt2onnx::cli {
namespace {

// `python -m` would import from the working folder first, and models come in folders from strangers.
constexpr const char* kStarter = R"(import sys
sys.path = [entry for entry in sys.path if entry]
import importlib.util, runpy
if not importlib.util.find_spec("pt2onnx"):
    name = sys.argv[1]
    print(f"error[bad-argument]: `{name}` needs the pt2onnx package, which {sys.executable} lacks", file=sys.stderr)
    print(f"  help: install it with its `{name.replace('convert', 'verify')}` extra", file=sys.stderr)
    sys.exit(2)
runpy.run_module("pt2onnx", run_name="__main__", alter_sys=True))";

}  // namespace

void hand_over_to_python(const std::string& invoked_as, const std::vector<std::string>& arguments) {
  std::vector<std::string> pythons;
  for (const std::string& command : {invoked_as, own_executable()}) {
    if (!as_path(command).has_parent_path()) continue;
    for (const std::string& python : pythons_beside(command)) pythons.push_back(python);
  }
  pythons.push_back(pythons_beside("pt2onnx").front());
  for (const std::string& python : pythons) {
    std::vector<std::string> command = {python, "-c", kStarter};
    command.insert(command.end(), arguments.begin(), arguments.end());
    replace_process(command);
  }
}

}  // namespace pt2onnx::cli
