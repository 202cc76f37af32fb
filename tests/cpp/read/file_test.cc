#include <random>

#include "read/files.h"

namespace pt2onnx::read {
namespace {

using namespace std::string_view_literals;

std::string bytes_of(const std::string& path) { return std::string(as_text(map_whole_file(path)->bytes())); }

/// All of a program's weights, which must be the same however the archive was packed.
std::string weights_of(const std::string& path) {
  const ModelFile file(path);
  file.verify_weights();
  std::string all;
  for (const Statement& statement : file.program().exported->main.body) {
    if (!statement.value.literal || !statement.value.literal->tensor) continue;
    const SavedTensor& tensor = *statement.value.literal->tensor;
    all += tensor.name + std::string(as_text(tensor.storage->bytes()));
  }
  return all;
}

TEST(Files, EverySampleIsRead) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/archives")) {
    const std::filesystem::path& path = entry.path();
    if (!path.parent_path().filename().string().starts_with("torch-") || path.extension() == ".npz") continue;
    EXPECT_EQ(failure_reading(path.string()), "no error") << path;
    ++count;
  }
  EXPECT_GT(count, 100);
}

TEST(Files, OtherArchivesAreNamed) {
  const Entries expected = {{"aoti_package.pt2", "AOTInductor"},       {"state_dict.pt", "load_state_dict"},
                            {"state_dict_not_zip.pt", "older format"}, {"whole_module.pt", "module pickled"},
                            {"torch-1.1.pt", "before PyTorch 1.6"},    {"torch-2.1.pt2", "2.4 or newer"}};
  for (const auto& [name, words] : expected) EXPECT_TRUE(has(failure_reading(sample("not-programs/" + name)), words));
}

TEST(Files, OtherFilesAreNamed) {
  const ScratchFolder folder;
  const std::map<std::string_view, std::string> expected = {
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1", "git lfs pull"},
      {"\2\0\0\0\0\0\0\0{}"sv, "safetensors"},
      {"\x08\x09\x12\x07pytorch", "ONNX model already"},
      {"<!DOCTYPE html>", "web page"},
      {"PK\3\4", "incomplete"},
      {"hello", "torch.export.save"}};
  for (const auto& [bytes, words] : expected) {
    write_file(folder / "model", bytes);
    EXPECT_TRUE(has(failure_reading(folder / "model"), words));
  }
  EXPECT_TRUE(has(failure_reading(folder / ""), "folder"));
}

TEST(Files, ZippingAgainChangesNothing) {
  const ScratchFolder folder;
  for (const char* name : {"torch-2.4/shared_storage.pt2", "torch-2.8/conv_bn.pt2", "torch-2.13/shared_storage.pt2"}) {
    for (const char* top : {"", "a folder/é/"}) {
      write_zip(folder / "again", unzipped(sample(name)), top, Z_DEFLATED);
      EXPECT_EQ(weights_of(folder / "again"), weights_of(sample(name))) << name;
    }
  }
}

TEST(Files, ACutInsideOrAfterANestedZipIsACut) {
  const ScratchFolder folder;
  const std::string whole = bytes_of(sample("torch-2.4/conv_bn.pt2"));
  for (size_t size = 10; size < whole.size() - 22; size += 499) {
    write_file(folder / "cut", whole.substr(0, size));
    EXPECT_TRUE(has(failure_reading(folder / "cut"), "incomplete")) << size;
  }
}

TEST(Files, AFlippedByteIsRefusedOrHarmless) {
  const ScratchFolder folder;
  std::mt19937 random(1);
  for (const char* name : {"torch-2.4/dynamic_batch.pt2", "torch-2.13/dynamic_batch.pt2"}) {
    const std::string whole = bytes_of(sample(name));
    const std::string weights = weights_of(sample(name));
    for (int trial = 0; trial < 200; ++trial) {
      std::string bytes = whole;
      const size_t position = random() % bytes.size();
      bytes[position] ^= static_cast<char>(1 + random() % 255);
      write_file(folder / "flipped", bytes);
      const std::string failure = failure_of([&] { EXPECT_EQ(weights_of(folder / "flipped"), weights); });
      EXPECT_TRUE(failure == "no error" || failure.starts_with("bad-file") || failure.starts_with("limit")) << failure;
    }
  }
}

TEST(Files, AClaimOfAHugeSizeIsRefusedUnread) {
  const ScratchFolder folder;
  write_zip(folder / "bomb", {{"data.pkl", std::string(1000, 'x')}}, "", Z_DEFLATED);
  std::string bytes = bytes_of(folder / "bomb");
  bytes.replace(bytes.find("PK\3\4") + 22, 4, "\0\0\0\x7f"sv);
  bytes.replace(bytes.find("PK\1\2") + 24, 4, "\0\0\0\x7f"sv);
  write_file(folder / "bomb", bytes);
  EXPECT_TRUE(has(failure_reading(folder / "bomb"), "decompressed bytes"));
}

// A real file of this kind has more than 4 GiB, so this one only says its small numbers in the long form.
TEST(Files, Zip64FieldsGiveSizesAndOffsets) {
  const ScratchFolder folder;
  write_zip(folder / "long", {{"a", "first"}, {"b", "second"}}, "");
  std::string bytes = bytes_of(folder / "long");
  const size_t record = bytes.rfind("PK\1\2");
  std::string extra("\x09\0\1\0?\1\0\x18\0"sv);
  for (const size_t field : {24, 20, 42}) {
    extra += bytes.substr(record + field, 4) + std::string(4, '\0');
    bytes.replace(record + field, 4, 4, '\xff');
  }
  bytes[record + 30] = static_cast<char>(extra.size());
  bytes.insert(record + 47, extra);
  bytes[bytes.rfind("PK\5\6") + 12] += static_cast<char>(extra.size());
  write_file(folder / "long", bytes);
  EXPECT_EQ(unzipped(folder / "long").at("b"), "second");
}

TEST(Files, ManyEntriesAreFound) {
  const ScratchFolder folder;
  Entries entries;
  for (int i = 0; i < 20'000; ++i) entries[std::to_string(i)] = std::to_string(2 * i);
  write_zip(folder / "many", entries, "");
  EXPECT_EQ(Archive(map_whole_file(folder / "many")).text("19999"), "39998");
}

TEST(Files, SavedArgumentsAreData) {
  EXPECT_EQ(read_saved_data(sample("nested.inputs.pt"))->kind, Data::Kind::kTuple);
  EXPECT_TRUE(has(failure_of([] { read_saved_data(sample("torch-2.13/conv_bn.pt2")); }), "torch.save"));
}

}  // namespace
}  // namespace pt2onnx::read
