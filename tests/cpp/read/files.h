#pragma once

// Sample archives, and ways to take them apart and put them together again.

#include <gtest/gtest.h>
#include <minizip/zip.h>

#include <fstream>
#include <map>
#include <string>

#include "read/archive.h"
#include "read/read.h"
#include "scratch_folder.h"

namespace pt2onnx::read {

using Entries = std::map<std::string, std::string>;

inline std::string sample(const std::string& name) { return "tests/archives/" + name; }

inline Entries unzipped(const std::string& path) {
  const Archive archive(map_whole_file(path));
  Entries entries;
  for (const auto& entry : archive.entries()) entries[std::string(entry.first)] = archive.text(entry.first);
  return entries;
}

inline void write_zip(const std::string& path, const Entries& entries, const std::string& folder = "model/",
                      int method = 0) {
  zipFile zip = zipOpen64(path.c_str(), APPEND_STATUS_CREATE);
  for (const auto& [name, bytes] : entries) {
    zipOpenNewFileInZip(zip, (folder + name).c_str(), nullptr, nullptr, 0, nullptr, 0, nullptr, method, 1);
    zipWriteInFileInZip(zip, bytes.data(), static_cast<unsigned>(bytes.size()));
    zipCloseFileInZip(zip);
  }
  zipClose(zip, nullptr);
}

inline void write_file(const std::string& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

/// The code, message and advice of what `work` throws.
template <typename Work>
std::string failure_of(Work work) {
  try {
    work();
  } catch (const Error& error) {
    return fmt::format("{}: {}\n{}", error.code().name, error.message(), error.advice());
  }
  return "no error";
}

inline std::string failure_reading(const std::string& path) {
  return failure_of([&] { ModelFile(path).verify_weights(); });
}

/// Of a sample with one piece of text replaced in one entry.
inline std::string failure_after_edit(const std::string& name, const std::string& entry, std::string_view from,
                                      std::string_view to) {
  Entries entries = unzipped(sample(name));
  std::string& text = entries.at(entry);
  text.replace(text.find(from), from.size(), to);
  const ScratchFolder folder;
  write_zip(folder / "edited", entries);
  return failure_reading(folder / "edited");
}

inline testing::AssertionResult has(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "`" << part << "` is not in: " << text;
}

}  // namespace pt2onnx::read
