// Sizes as text, for messages and for the names of axes.

#include "tensor/dim.h"
#include "tensor/dim_expr.h"

namespace pt2onnx::inline tensor {
namespace {

constexpr int kDeepestText = 4;

std::string text_of(Dim dim, int depth);

std::string text_of(const DimAtom& atom, int depth) {
  if (atom.kind == DimAtom::Kind::kSymbol) return atom.name.empty() ? "?" : atom.name;
  if (depth == kDeepestText) return "...";
  const auto operand = [&](Dim dim) {
    const std::string text = text_of(dim, depth + 1);
    return dim.is_static() || as_atom(dim) != nullptr ? text : "(" + text + ")";
  };
  if (atom.kind == DimAtom::Kind::kFloorDiv) return fmt::format("({}//{})", operand(atom.left), operand(atom.right));
  if (atom.kind == DimAtom::Kind::kMod) return fmt::format("({}%{})", operand(atom.left), operand(atom.right));
  if (atom.kind == DimAtom::Kind::kBroadcast) {  // Axes that the user gave one name.
    const int inner = atom.depth <= kDeepestText ? depth : depth + 1;
    std::string left = text_of(atom.left, inner);
    if (left == text_of(atom.right, inner) && left.find('?') == left.npos)
      return as_atom(atom.left) != nullptr ? left : "(" + left + ")";
  }
  const char* name = atom.kind == DimAtom::Kind::kMin ? "min" : "max";
  return fmt::format("{}({}, {})", atom.kind == DimAtom::Kind::kBroadcast ? "broadcast" : name,
                     text_of(atom.left, depth + 1), text_of(atom.right, depth + 1));
}

void append_term(std::string& text, int64_t coefficient, const std::string& factors) {
  std::string number = std::to_string(coefficient);
  if (coefficient < 0) number.erase(0, 1);
  if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
  if (text.empty() && coefficient < 0) text = "-";
  if (factors.empty()) {
    text += number;
  } else {
    text += number == "1" ? factors : number + "*" + factors;
  }
}

std::string text_of(Dim dim, int depth) {
  if (dim.is_static()) return std::to_string(dim.value());
  if (dim.is_unknown()) return "?";
  std::string text;
  for (const DimTerm& term : dim.expr()->terms) {
    std::string factors;
    for (const DimAtom* factor : term.factors) factors += (factors.empty() ? "" : "*") + text_of(*factor, depth);
    append_term(text, term.coefficient, factors);
  }
  if (dim.expr()->constant != 0) append_term(text, dim.expr()->constant, "");
  return text;
}

}  // namespace

std::string to_string(Dim dim) {
  const std::string text = text_of(dim, 0);
  const bool is_bracketed = as_atom(dim) != nullptr && as_atom(dim)->name.empty() && text.front() == '(';
  return is_bracketed ? text.substr(1, text.size() - 2) : text;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const Dim dim : shape) text += (text.empty() ? "" : ",") + to_string(dim);
  return "[" + text + "]";
}

}  // namespace pt2onnx::inline tensor
