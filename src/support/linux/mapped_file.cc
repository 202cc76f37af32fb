#include "support/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "support/error.h"

namespace pt2onnx {

/// A mapping, as a signal handler may read it. Guards are used again and never freed, so that it needs no lock.
struct MappingGuard {
  std::atomic<bool> is_taken = true;
  std::atomic<const std::byte*> start = nullptr;
  std::atomic<size_t> size = 0;
  std::atomic<bool> is_cut_short = false;
  MappingGuard* next = nullptr;
};

namespace {

constexpr size_t kRegionSize = 2 << 20;  // The most that one page fault maps.
constexpr size_t kMostSpentRegions = 12;

std::atomic<MappingGuard*> guards = nullptr;
struct sigaction earlier_action {};

// Saving a model again first cuts its file short, and to read a mapping past the file's end is a bus error. Zeros take
// the mapping's place, so that the work goes on to `require_unchanged`.
void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const bool is_fault = info->si_code > 0;
  const auto* address = static_cast<const std::byte*>(info->si_addr);
  for (MappingGuard* guard = guards; is_fault && guard != nullptr; guard = guard->next) {
    const std::byte* start = guard->start;
    if (start == nullptr || address < start || address >= start + guard->size) continue;
    guard->is_cut_short = true;
    constexpr int kZeros = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(const_cast<std::byte*>(start), guard->size, PROT_READ, kZeros, -1, 0) != MAP_FAILED) return;
  }
  sigaction(signal, &earlier_action, nullptr);  // It is the program's own. A fault repeats by itself.
  if (!is_fault) raise(signal);
}

MappingGuard* free_guard() {
  [[maybe_unused]] static const int installed = [] {
    struct sigaction action {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    return sigaction(SIGBUS, &action, &earlier_action);
  }();
  for (MappingGuard* guard = guards; guard != nullptr; guard = guard->next) {
    if (!guard->is_taken.exchange(true)) return guard;
  }
  auto* guard = new MappingGuard{.next = guards};
  while (!guards.compare_exchange_weak(guard->next, guard)) {
  }
  return guard;
}

[[noreturn]] void fail_to_read(const std::string& path) {
  throw Error(kBadFile, "cannot read `{}`: {}", path, std::generic_category().message(errno));
}

int64_t time_of_change(const struct stat& status) {
  return static_cast<int64_t>(static_cast<uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec);
}

std::span<const std::byte> map_whole(int descriptor, const struct stat& status, const std::string& path) {
  if (S_ISDIR(status.st_mode)) {
    throw Error(kBadFile, "`{}` is a folder", path)
        .help(
            "give the one file that torch.export.save or torch.jit.save wrote:\n"
            "  torch.export.save(torch.export.export(model.eval(), example_args), \"model.pt2\")");
  }
  if (!S_ISREG(status.st_mode)) {
    throw Error(kBadFile, "`{}` is not a regular file", path).help("save a pipe's contents to a file first");
  }
  if (status.st_size == 0) return {};
  const auto size = static_cast<size_t>(status.st_size);
  const void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) fail_to_read(path);
  return {static_cast<const std::byte*>(start), size};
}

}  // namespace

MappedFile::MappedFile(const std::string& path) : path_(path) {
  descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // A pipe would wait for a writer.
  if (descriptor_ < 0) fail_to_read(path);
  try {
    struct stat status {};
    if (fstat(descriptor_, &status) != 0) fail_to_read(path);
    changed_at_ = time_of_change(status);
    bytes_ = map_whole(descriptor_, status, path);
  } catch (...) {
    close(descriptor_);
    throw;
  }
  is_spent_ = std::vector<std::atomic<bool>>(bytes_.size() / kRegionSize + 1);
  guard_ = free_guard();
  guard_->is_cut_short = false;
  guard_->size = bytes_.size();
  guard_->start = bytes_.data();
}

MappedFile::~MappedFile() {
  guard_->start = nullptr;
  guard_->is_taken = false;
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  close(descriptor_);
}

void MappedFile::require_unchanged() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) fail_to_read(path_);
  if (!guard_->is_cut_short && status.st_size == std::ssize(bytes_) && time_of_change(status) == changed_at_) return;
  throw Error(kBadFile, "`{}` changed while it was being read", path_).help("convert it again once it is saved");
}

// A page fault also maps pages around the one asked for, so releasing just the parts would leave their surroundings
// behind. Instead all is dropped whenever enough may have gathered; what is still in use is mapped again.
void MappedFile::release(std::span<const std::byte> part) const {
  if (part.empty()) return;
  const auto first = static_cast<size_t>(part.data() - bytes_.data());
  for (size_t region = first / kRegionSize; region * kRegionSize < first + part.size(); ++region) {
    if (!is_spent_[region].exchange(true)) ++spent_count_;
  }
  if (spent_count_ >= kMostSpentRegions) release_all();
}

void MappedFile::release_all() const {
  spent_count_ = 0;
  for (std::atomic<bool>& is_spent : is_spent_) is_spent.store(false, std::memory_order_relaxed);
  if (!bytes_.empty()) madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

}  // namespace pt2onnx
