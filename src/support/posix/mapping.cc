#include <sys/mman.h>

#include <atomic>
#include <csignal>

#include "support/posix/calls.h"
#include "support/system_files.h"

namespace pt2onnx::inline support {

/// A mapping, as a signal handler may read it. Guards are used again and never freed, so that it needs no lock.
struct MappingGuard {
  std::atomic<bool> is_taken = true;
  std::atomic<const std::byte*> start = nullptr;
  std::atomic<size_t> size = 0;
  std::atomic<bool> is_cut_short = false;
  MappingGuard* next = nullptr;
};

namespace {

std::atomic<MappingGuard*> guards = nullptr;
struct sigaction earlier_action {};

// Saving a model again first cuts its file short, and to read a mapping past the file's end is a bus error. Zeros take
// the mapping's place, so that the work goes on to `was_cut_short`.
void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const bool is_fault = info->si_code > 0 && info->si_code != SI_USER && info->si_code != SI_QUEUE;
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

}  // namespace

Mapping::Mapping(const File& file, size_t size) {
  if (size == 0) return;
  const void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, static_cast<int>(file.handle_), 0);
  if (start == MAP_FAILED) throw_errno();
  bytes_ = {static_cast<const std::byte*>(start), size};
  guard_ = free_guard();
  guard_->is_cut_short = false;
  guard_->size = size;
  guard_->start = bytes_.data();
}

Mapping::~Mapping() {
  if (bytes_.empty()) return;
  guard_->start = nullptr;
  guard_->is_taken = false;
  munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

bool Mapping::was_cut_short() const { return !bytes_.empty() && guard_->is_cut_short; }

void Mapping::evict() const {
  if (!bytes_.empty()) madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

}  // namespace pt2onnx::inline support
