#include "read/pickle.h"

#include "read/files.h"
#include "read/saved_data.h"

namespace pt2onnx::read {
namespace {

using namespace std::string_literals;

class SixFloats final : public Storage {
 public:
  int64_t size() const override { return sizeof values_; }
  std::span<const std::byte> bytes() const override { return std::as_bytes(std::span(values_)); }

 private:
  float values_[6] = {};
};

DataPtr unpickled(const std::string& pickle) {
  return read_pickle(pickle, [](const std::string&) { return std::make_shared<const SixFloats>(); });
}

std::string failure(const std::string& pickle) {
  return failure_of([&] { unpickled(pickle); });
}

std::string matrix(char offset, char rows, char row_stride) {
  return "ctorch._utils\n_rebuild_tensor_v2\n((U\7storagectorch\nFloatStorage\nU\0010U\3cpuK\6tQK"s + offset + "K" +
         rows + "K\3\x86K" + row_stride + "K\1\x86\x89}tR.";
}

TEST(Pickle, ReadsNumbers) {
  const DataPtr data = unpickled("\x80\2(J\xff\xff\xff\xffM\0\1\x8a\x08\xff\xff\xff\xff\xff\xff\xff\x7f\x8a\1\x80t."s);
  EXPECT_EQ(ints_of(data), (Ints{-1, 256, INT64_MAX, -128}));
  EXPECT_EQ(unpickled("G\xbf\xf8\0\0\0\0\0\0."s)->real, -1.5);
}

TEST(Pickle, ReadsNewerProtocolsAndKeepsIdentity) {
  const DataPtr data = unpickled("\x80\5\x95\0\0\0\0\0\0\0\0]\x94K\1ah\0\x8c\5torch\x8c\7float64\x93\x87."s);
  EXPECT_EQ(item_of(data, 0), item_of(data, 1));
  EXPECT_EQ(int_of(item_of(data, 2)), c10_number(DType::kFloat64));
}

TEST(Pickle, KnowsOnlyItsListOfNames) {
  EXPECT_TRUE(has(failure("cmy_package\nSettings\n)R."), "`my_package.Settings`"));
  EXPECT_TRUE(has(failure("ctorch._utils\n_rebuild_meta_tensor_no_storage\n)R."), "meta"));
}

TEST(Pickle, ChecksViewsAgainstTheirStorage) {
  EXPECT_EQ(tensor_of(unpickled(matrix(0, 2, 3))).sizes, (Ints{2, 3}));
  EXPECT_EQ(tensor_of(unpickled(matrix(3, 50, 0))).offset, 3);
  for (const std::string& bad : {matrix(1, 2, 3), matrix(0, 3, 3), matrix(0, 2, 4)}) {
    EXPECT_TRUE(has(failure(bad), "bad-file"));
  }
}

TEST(Pickle, RefusesCycles) {
  EXPECT_TRUE(has(failure("]q\0h\0a."s), "contains itself"));
  EXPECT_TRUE(has(failure("]q\0]h\0aa."s), "contains itself"));
}

TEST(Pickle, LimitsNestingAndSharing) {
  EXPECT_TRUE(has(failure("N" + std::string(100'000, '\x85') + "."), "nesting"));
  std::string doubling = "N";
  for (int level = 0; level < 60; ++level) doubling += "q\1h\1\x86";
  EXPECT_TRUE(has(failure(doubling + "."), "references"));
}

TEST(Pickle, RefusesWhatIsMalformed) {
  for (const char* bad :
       {"", ".", "t.", "h\1.", "X\xff\xff\xff\x7f", "NNa.", "}Ns.", "(N(\x86.", "NNR.", "\x8a\x09.", "c"}) {
    EXPECT_TRUE(has(failure(bad), "damaged")) << bad;
  }
}

}  // namespace
}  // namespace pt2onnx::read
