#pragma once

namespace hetcomm::detail {

using WideWord [[gnu::vector_size(16)]] = long long;

/// One load. From write-combining memory, x86 then fetches a whole cache line, and serves the next three from that.
#ifdef __x86_64__
inline WideWord load_word(const volatile WideWord* word) noexcept {
  WideWord value;
  asm volatile("movntdqa %1, %0" : "=x"(value) : "m"(*word));
  return value;
}
#else
inline WideWord load_word(const volatile WideWord* word) noexcept { return *word; }
#endif

template <class Word>
Word load_word(const volatile Word* word) noexcept {
  return *word;
}

}  // namespace hetcomm::detail
