#include "read/script/lexer.h"

#include <algorithm>

#include "read/limits.h"

namespace pt2onnx::read {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
/// Where `char` is signed, PyTorch writes a byte above 127 as a negative number, with digits that count down from `0`.
bool is_signed_octal(char c) { return c >= '0' - 7 && c <= '7'; }
bool is_name_part(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c) || static_cast<uint8_t>(c) >= 0x80;
}

/// Takes what follows a backslash.
char take_escaped(std::string_view& rest) {
  if (rest.size() >= 3 && std::all_of(rest.begin(), rest.begin() + 3, is_signed_octal)) {
    int value = 0;
    for (const char digit : rest.substr(0, 3)) value = value * 8 + (digit - '0');
    rest.remove_prefix(3);
    return static_cast<char>(value);
  }
  const char letter = rest[0];
  rest.remove_prefix(1);
  const size_t known = std::string_view("abfnrtv").find(letter);
  return known == std::string_view::npos ? letter : "\a\b\f\n\r\t\v"[known];
}

}  // namespace

Lexer::Lexer(std::string_view file_name, std::string_view text, int64_t& token_count)
    : file_name_(file_name), text_(text), token_count_(token_count) {
  jump_to(0);
}

void Lexer::jump_to(size_t offset) {
  position_ = offset;
  open_brackets_ = 0;
  current_ = scan();
  following_ = scan();
}

Token Lexer::take() {
  const Token taken = current_;
  current_ = following_;
  following_ = scan();
  return taken;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail(fmt::format("`{}`", text));
}

std::string_view Lexer::take_name() {
  if (current_.kind != Token::Kind::kName) fail("a name");
  return take().text;
}

std::string Lexer::take_string() {
  if (current_.kind != Token::Kind::kString) fail("a string");
  std::string_view rest = take().text;
  rest = rest.substr(1, rest.size() - 2);
  std::string value;
  while (!rest.empty()) {
    const char next = rest[0];
    rest.remove_prefix(1);
    value += next == '\\' ? take_escaped(rest) : next;
  }
  return value;
}

void Lexer::fail(std::string_view expected) const {
  const std::string_view before = text_.substr(0, current_.offset);
  throw Error(kBadFile, "cannot read the saved code: expected {} on line {} of `{}`, not `{}`", expected,
              std::count(before.begin(), before.end(), '\n') + 1, file_name_, current_.text.substr(0, 40))
      .help("if PyTorch loads the file, save it again with `torch.jit.save`");
}

Token Lexer::cut(Token::Kind kind, size_t end) {
  const Token token{kind, text_.substr(position_, end - position_), position_};
  position_ = end;
  return token;
}

Token Lexer::scan() {
  kCodeTokens.check(++token_count_);
  position_ = std::min(text_.size(), text_.find_first_not_of(open_brackets_ > 0 ? " \r\n" : " \r", position_));
  if (position_ == text_.size()) return cut(Token::Kind::kEnd, position_);
  const char first = text_[position_];
  if (first == '\n') return scan_line_break();
  if (first == '"') {
    const size_t end = end_of_string();
    // Without its closing quote it is a stray symbol, which no rule accepts.
    return end <= text_.size() ? cut(Token::Kind::kString, end) : cut(Token::Kind::kSymbol, text_.size());
  }
  if (is_digit(first)) return cut(Token::Kind::kNumber, end_of_number());
  if (is_name_part(first)) {
    return cut(Token::Kind::kName,
               std::find_if_not(text_.begin() + position_, text_.end(), is_name_part) - text_.begin());
  }
  if (first == '(' || first == '[' || first == '{') ++open_brackets_;
  if (first == ')' || first == ']' || first == '}') --open_brackets_;
  return cut(Token::Kind::kSymbol, position_ + (text_.substr(position_, 2) == "->" ? 2 : 1));
}

Token Lexer::scan_line_break() {
  Token token{.kind = Token::Kind::kNewline, .offset = position_};
  position_ = std::min(text_.size(), text_.find_first_not_of(" \r\n", position_));
  if (position_ < text_.size()) token.indent = static_cast<int>(position_ - text_.rfind('\n', position_) - 1);
  return token;
}

size_t Lexer::end_of_number() const {
  size_t end = position_;
  while (is_digit(character_at(end)) || character_at(end) == '.') ++end;
  if (character_at(end) != 'e') return end;
  end += character_at(end + 1) == '+' || character_at(end + 1) == '-' ? 2 : 1;
  while (is_digit(character_at(end))) ++end;
  return end;
}

size_t Lexer::end_of_string() const {
  size_t end = position_ + 1;
  while (end < text_.size() && text_[end] != '"') end += text_[end] == '\\' ? 2 : 1;
  return end + 1;
}

}  // namespace pt2onnx::read
