#pragma once

// Weak, so they are null unless the program runs under ThreadSanitizer, which watches `memcpy` in every library.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreReadsBegin(const char* file, int line);
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreReadsEnd(const char* file, int line);
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesBegin(const char* file, int line);
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesEnd(const char* file, int line);
}
// NOLINTEND(readability-identifier-naming)

namespace hetcomm::os {

/// Marks this thread's loads and stores as a peer's. What orders them with the application's passes through the peer's
/// process, where ThreadSanitizer cannot follow, so they are kept from it as those of a mapped peer or an adapter are.
class OnBehalfOfPeer {
 public:
  OnBehalfOfPeer() noexcept {
    if (AnnotateIgnoreReadsBegin == nullptr) return;
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  }
  ~OnBehalfOfPeer() {
    if (AnnotateIgnoreReadsBegin == nullptr) return;
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
  }
  OnBehalfOfPeer(const OnBehalfOfPeer&) = delete;
  OnBehalfOfPeer& operator=(const OnBehalfOfPeer&) = delete;
};

}  // namespace hetcomm::os
