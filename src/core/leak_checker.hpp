#pragma once

/// Makes LeakSanitizer treat the block as reachable. The function's address is null unless the program has that tool.
extern "C" [[gnu::weak]] void __lsan_ignore_object(const void* block);  // NOLINT(readability-identifier-naming)
