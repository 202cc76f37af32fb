#include "support/printable.h"

#include <gtest/gtest.h>

namespace pt2onnx {
namespace {

TEST(Printable, KeepsOrdinaryText) { EXPECT_EQ(printable("layer.0 größe 重み"), "layer.0 größe 重み"); }

TEST(Printable, SpellsOutWhatATerminalWouldObey) {
  EXPECT_EQ(printable(std::string_view("\x1b[2J\n\0\xc2\x9b", 8)), R"(\x1b[2J\x0a\x00\u009b)");
}

TEST(Printable, SpellsOutBrokenUtf8) {
  EXPECT_EQ(valid_utf8("a\xff\n\xe2\x82"), "a\\xff\n\\xe2\\x82");
  EXPECT_EQ(valid_utf8("\xc0\x80\xed\xa0\x80"), R"(\xc0\x80\xed\xa0\x80)");  // Overlong, and a surrogate.
}

}  // namespace
}  // namespace pt2onnx
