#pragma once

// A part of a model, between calls of its modules. The program runs from its start all the same, since that is what
// gives the part's inputs their types. What no output needs is then no part of the graph.

#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "interpret/boundary/outputs.h"
#include "interpret/interpret.h"

namespace pt2onnx::interpret {

/// Thrown when the last module to stop after has returned.
struct Stopped {};

class Cut {
 public:
  explicit Cut(const InterpretOptions& options) : options_(options) {}

  bool is_wanted() const { return !options_.start_at.empty() || !options_.stop_after.empty(); }
  /// Whether this is the first call of a module to start at.
  bool starts_at(const std::string& path) const;

  /// The tensors among the arguments become inputs, for all who hold them. A name may be empty.
  void enter(const std::string& path, const Items& arguments, const std::vector<std::string>& names);
  /// Notes the results, if the module is one to stop after.
  void leave(const std::string& path, const Item& result);

  /// Adds the results of the modules to stop after. Throws if a module was not called.
  void add_results(const Program& program, Outputs& outputs) const;
  /// Takes away the inputs, the checks and the errors that belong to what came before the part.
  void finish(const Values& outputs);

 private:
  struct Entry {
    std::string name;
    Value input;
  };
  using Nodes = std::unordered_set<const Node*>;

  void note_start();
  void replace(const std::string& path, const Item& argument, const std::string& name, int depth);
  Value new_input(const ValueType& type, const std::string& name);
  void read_sizes_from_new_inputs();
  Nodes settle_checks(Values roots) const;
  void choose_inputs(const Nodes& live) const;

  const InterpretOptions& options_;
  std::map<std::string, std::vector<Entry>> entered_;
  std::map<std::string, Outputs> left_;
  std::unordered_set<const Tensor*> replaced_;
  std::vector<std::pair<Dim, Dim>> new_sizes_;  // Each beside the size that it stands for.
  /// How much there was of each when the part began.
  struct {
    int64_t nodes = 0;
    int64_t errors = 0;
    size_t checks = 0;
    size_t inner_tokens = 0;
    size_t inner_checks = 0;
  } before_;
};

}  // namespace pt2onnx::interpret
