#include "support/mapped_file.h"

#include <gtest/gtest.h>

#include "scratch_folder.h"
#include "support/error.h"

namespace pt2onnx {
namespace {

TEST(MappedFile, AFileThatIsCutShortReadsAsZerosAndSaysSo) {
  const ScratchFolder folder;
  std::ofstream(folder / "file") << std::string(100'000, 'x');
  const MappedFile file(folder / "file");
  file.require_unchanged();
  std::error_code refusal;
  std::filesystem::resize_file(folder / "file", 0, refusal);
  if (refusal) {  // Windows lets nobody do that.
    EXPECT_EQ(file.bytes().back(), std::byte{'x'});
    return file.require_unchanged();
  }
  EXPECT_EQ(file.bytes().back(), std::byte{0});
  EXPECT_THROW(file.require_unchanged(), Error);
}

TEST(MappedFile, AFileThatLosesItsNameIsUnchanged) {
  const ScratchFolder folder;
  std::ofstream(folder / "file") << "first";
  const MappedFile file(folder / "file");
  std::ofstream(folder / "other") << "second";
  std::filesystem::rename(folder / "file", folder / "earlier");
  std::filesystem::rename(folder / "other", folder / "file");
  file.require_unchanged();
  EXPECT_EQ(file.bytes().front(), std::byte{'f'});
}

}  // namespace
}  // namespace pt2onnx
