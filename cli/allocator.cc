// The command links jemalloc, which makes a large graph about a third quicker than glibc's allocator does.

// With one arena, the threads that check and write reuse the memory that the compiler has freed. The command
// is too short-lived to gain from giving pages back.
extern "C" __attribute__((visibility("default"))) const char* const malloc_conf =
    "narenas:1,dirty_decay_ms:-1,oversize_threshold:0";
