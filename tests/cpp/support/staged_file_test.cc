#include "support/staged_file.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <future>

#include "scratch_folder.h"
#include "support/error.h"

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
    std::_Exit(9);
  };
  EXPECT_EXIT(die_while_writing(), testing::ExitedWithCode(9), "");
  EXPECT_EQ(folder_.contents().at("old"), "before");
}

TEST_F(StagedFileTest, WhenOneFileFailsNoneIsReplaced) {
  std::filesystem::create_directory(folder_ / "gone");
  StagedFile first(folder_ / "old", 3);
  StagedFile second(folder_ / "gone/model", 3);
  write_new(first);
  write_new(second);
  std::filesystem::rename(folder_ / "gone", folder_ / "moved");
  EXPECT_THROW(StagedFile::commit({&first, &second}), Error);
  std::filesystem::remove_all(folder_ / "moved");
  EXPECT_EQ(folder_.contents(), before_);
}

TEST_F(StagedFileTest, AnEmptyFileIsFilledForWhoeverHoldsIt) {
  std::ofstream(folder_ / "empty").close();
  std::ifstream holder(folder_ / "empty");
  StagedFile file(folder_ / "empty", 3);
  write_new(file);
  StagedFile::commit({&file});
  std::string seen;
  holder >> seen;
  EXPECT_EQ(seen, "new");
  EXPECT_EQ(folder_.contents(), (Files{{"old", "before"}, {"empty", "new"}}));
}

TEST_F(StagedFileTest, PairsThatAreCommittedAtOnceDoNotMix) {
  const auto commit_pair = [&](char letter) {
    StagedFile model(folder_ / "old", 1);
    StagedFile data(folder_ / "data", 1, model);
    for (StagedFile* file : {&model, &data}) file->write(0, std::as_bytes(std::span(&letter, 1)));
    StagedFile::commit({&data, &model});
  };
  for (int attempt = 0; attempt < 1000; ++attempt) {
    std::future<void> other = std::async(std::launch::async, commit_pair, 'a');
    commit_pair('b');
    other.get();
    const Files files = folder_.contents();
    ASSERT_EQ(files.at("old"), files.at("data"));
  }
}

}  // namespace
}  // namespace pt2onnx
