#include <gtest/gtest.h>

#include <csignal>

#include "scratch_folder.h"
#include "support/error.h"
#include "support/system.h"

namespace pt2onnx {
namespace {

using Files = std::map<std::string, std::string>;

class StagedFileTest : public testing::Test {
 protected:
  StagedFileTest() { std::ofstream(folder_ / "old") << "before"; }

  static void write_new(StagedFile& file) { file.write(0, std::as_bytes(std::span("new", 3))); }

  ScratchFolder folder_;
  const Files before_ = {{"old", "before"}};
};

TEST_F(StagedFileTest, FilesAppearOnlyWhenCommitted) {
  StagedFile replaced(folder_ / "old", 3);
  StagedFile added(folder_ / "other", 3);
  write_new(replaced);
  write_new(added);
  EXPECT_EQ(folder_.contents().at("old"), "before");
  StagedFile::commit({&replaced, &added});
  EXPECT_EQ(folder_.contents(), (Files{{"old", "new"}, {"other", "new"}}));
}

TEST_F(StagedFileTest, AnAbandonedFileLeavesNoTrace) {
  {
    StagedFile file(folder_ / "old", 3);
    write_new(file);
  }
  EXPECT_EQ(folder_.contents(), before_);
}

TEST_F(StagedFileTest, AKillInMidWriteLeavesTheEarlierFile) {
  const auto die_while_writing = [&] {
    StagedFile file(folder_ / "old", 6);
    write_new(file);
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_writing(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(folder_.contents().at("old"), "before");
}

TEST_F(StagedFileTest, WhenOneFileFailsNoneIsReplaced) {
  std::filesystem::create_directory(folder_ / "gone");
  StagedFile first(folder_ / "old", 3);
  StagedFile second(folder_ / "gone/model", 3);
  write_new(first);
  write_new(second);
  std::filesystem::remove_all(folder_ / "gone");
  EXPECT_THROW(StagedFile::commit({&first, &second}), Error);
  EXPECT_EQ(folder_.contents(), before_);
}

}  // namespace
}  // namespace pt2onnx
