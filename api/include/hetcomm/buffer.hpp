// Memory: a Buffer owns it, a Block names a part of it, and Blocks make a message.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include <hetcomm/result.hpp>

namespace hetcomm {

class Block;

namespace detail {
class Region;
struct Internals;

/// A value that is all in its own bytes, which pointers, views and blocks are not.
template <class T>
concept Plain = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::ranges::view<std::remove_cv_t<T>> &&
                !std::same_as<std::remove_cv_t<T>, Block>;

/// A span, vector, array or string of plain values. C arrays of `const char` are text, without their terminator.
template <class Range>
concept PlainRange = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                     Plain<std::ranges::range_value_t<Range>> && !std::same_as<std::decay_t<Range>, const char*>;

/// A pointer does not say how many bytes it points to, even if they are characters.
template <class T>
concept PointerWithoutASize = std::is_pointer_v<std::remove_cvref_t<T>>;

/// A vector, string or array that is destroyed at the end of the statement, and its bytes with it.
template <class T>
concept TemporaryContainer = PlainRange<T> && !std::ranges::borrowed_range<T>;
}  // namespace detail

/// The most blocks in one message.
inline constexpr std::size_t max_blocks = 256;

/// A run of bytes in a Buffer or in the caller's own memory. Like a span, it owns nothing.
/// A block made from constant memory can be sent; receiving into it is `invalid_argument`.
class Block {
 public:
  constexpr Block() noexcept = default;
  Block(void* data, std::size_t size) noexcept : address_(static_cast<std::byte*>(data)), size_(size) {}
  Block(const void* data, std::size_t size) noexcept
      : address_(static_cast<std::byte*>(const_cast<void*>(data))), size_(size), traits_(read_only) {}

  // NOLINTBEGIN(*-explicit-*,*-forwarding-reference-overload)
  /// A string literal, without its terminator. An array of `const char` with a zero before its last place could be
  /// text or bytes, so using it is `invalid_argument`: write `std::string_view(array)` or `Block::of(array)`.
  template <std::size_t size>
  Block(const char (&text)[size]) noexcept : Block(text, text[size - 1] == '\0' ? size - 1 : size) {
    if (std::string_view(text, size_).find('\0') != std::string_view::npos) traits_ |= ambiguous;
  }
  template <detail::PlainRange Range>
  Block(Range&& range) noexcept
      : Block(std::ranges::data(range), std::ranges::size(range) * sizeof(std::ranges::range_value_t<Range>)) {
    if constexpr (detail::TemporaryContainer<Range>) traits_ |= temporary;
  }
  template <detail::PointerWithoutASize Pointer>
  Block(Pointer&&) = delete;  // Pass the container, Block(pointer, size), or for text std::string_view(pointer).
  // NOLINTEND(*-explicit-*,*-forwarding-reference-overload)

  /// The bytes of one plain object.
  template <detail::Plain T>
  static Block of(T& object) noexcept {
    return {std::addressof(object), sizeof(T)};
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Empty unless the CPU can address the block. Memory that was constant must still not be written.
  [[nodiscard]] std::span<std::byte> bytes() const noexcept {
    return (traits_ & on_device) != 0 ? std::span<std::byte>() : std::span(address_, size_);
  }

  /// The first `size` bytes, or the whole block if it is shorter.
  [[nodiscard]] Block first(std::size_t size) const noexcept {
    Block prefix = *this;
    prefix.size_ = size < size_ ? size : size_;
    return prefix;
  }

 private:
  friend class Buffer;
  friend class Remote;
  friend struct detail::Internals;
  enum Trait : std::uint8_t { read_only = 1, on_device = 2, ambiguous = 4, temporary = 8 };

  std::byte* address_ = nullptr;  // In the address space of the memory's kind.
  std::size_t size_ = 0;
  detail::Region* region_ = nullptr;
  std::uint8_t traits_ = 0;
};

/// What `Buffer::allocate` allocates. It refers to its text and does not copy it.
struct Memory {
  std::string_view kind = "host";  ///< Or "cuda", "hip", "opencl", "sycl" and more: docs/reference/memory.md.
  unsigned device = 0;             ///< Counts the devices of that kind that match.
  std::string_view match{};        ///< A part of the device's line in `list_devices`, in any case: "gpu", "H100".
};

/// A shared handle to memory. Copies name the same bytes, and any number of endpoints may use them.
class HETCOMM_API Buffer {
 public:
  Buffer() noexcept = default;

  /// Zeroed, and eligible for the fastest route; host memory is page-aligned and shareable. Throws Error.
  /// Host memory holds a descriptor, and from 1 MiB is rounded up to whole 2 MiB pages. CUDA and HIP memory is always
  /// rounded up to 2 MiB. The kinds that end in `-pinned` are shareable host memory.
  static Buffer allocate(std::size_t size, Memory memory = {});

  /// The caller's own host memory, which must outlive its transfers and exposures. For a device's, see device.hpp.
  static Buffer wrap(std::span<std::byte> bytes);

  [[nodiscard]] std::size_t size() const noexcept { return Block(*this).size(); }

  /// Empty unless the CPU can address the buffer.
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return Block(*this).bytes(); }

  /// Throws Error if the range is not inside the buffer.
  [[nodiscard]] Block block(std::size_t offset, std::size_t size) const;

  /// The whole buffer.
  operator Block() const noexcept { return region_ ? whole_ : Block(); }  // NOLINT(*-explicit-*)

 private:
  friend struct detail::Internals;
  explicit Buffer(std::shared_ptr<detail::Region> region) noexcept;

  std::shared_ptr<detail::Region> region_;
  Block whole_;
};

/// The memory of one message, as an argument: anything that makes a Block, or a list of blocks, `{header, body}`.
/// It refers to a list and does not copy it, so do not keep one.
class Blocks {
 public:
  // NOLINTBEGIN(*-explicit-*,*-forwarding-reference-overload)
  Blocks() noexcept : count_(0) {}
  template <std::convertible_to<Block> One>
  Blocks(One&& one) noexcept : one_(std::forward<One>(one)) {}
  template <detail::PointerWithoutASize Pointer>
  Blocks(Pointer&&) = delete;  // Pass the container, Block(pointer, size), or for text std::string_view(pointer).
  Blocks(std::initializer_list<Block> list) noexcept : Blocks(std::span(list.begin(), list.size())) {}
  template <std::ranges::contiguous_range List>
    requires std::same_as<std::ranges::range_value_t<List>, Block>
  Blocks(const List& list) noexcept : many_(std::ranges::data(list)), count_(std::ranges::size(list)) {}
  // NOLINTEND(*-explicit-*,*-forwarding-reference-overload)

  [[nodiscard]] std::span<const Block> list() const noexcept { return {many_ != nullptr ? many_ : &one_, count_}; }

 private:
  friend class Remote;

  Block one_;
  const Block* many_ = nullptr;
  std::size_t count_ = 1;
};

// NOLINTBEGIN(*-explicit-*,*-forwarding-reference-overload)

/// A Block, as the argument of a call that uses it after returning. A temporary container does not compile.
struct LastingBlock {
  LastingBlock() noexcept = default;
  template <class Pointer>
  LastingBlock(Pointer data, std::size_t size) noexcept : block(data, size) {}
  template <std::convertible_to<Block> One>
    requires(!detail::TemporaryContainer<One>)
  LastingBlock(One&& one) noexcept : block(std::forward<One>(one)) {}
  template <detail::TemporaryContainer One>
  LastingBlock(One&&) = delete;  // This memory would be freed before its use: keep it in a variable, or a Buffer.
  template <detail::PointerWithoutASize Pointer>
  LastingBlock(Pointer&&) = delete;  // Pass the container, Block(pointer, size), or std::string_view(pointer).

  Block block;
};

/// The same for Blocks, as the argument of `prepare_send` and its like.
class LastingBlocks {
 public:
  LastingBlocks() noexcept = default;
  template <std::convertible_to<Blocks> Any>
    requires(!detail::TemporaryContainer<Any>)
  LastingBlocks(Any&& any) {
    const Blocks blocks = std::forward<Any>(any);
    list_.assign(blocks.list().begin(), blocks.list().end());
  }
  LastingBlocks(std::initializer_list<LastingBlock> list) : list_(list.size()) {
    std::ranges::transform(list, list_.begin(), &LastingBlock::block);
  }
  template <detail::TemporaryContainer One>
  LastingBlocks(One&&) = delete;  // This memory would be freed before its use: keep it in a variable, or a Buffer.
  template <detail::PointerWithoutASize Pointer>
  LastingBlocks(Pointer&&) = delete;  // Pass the container, Block(pointer, size), or std::string_view(pointer).

  [[nodiscard]] std::span<const Block> list() const noexcept { return list_; }

 private:
  std::vector<Block> list_;
};

// NOLINTEND(*-explicit-*,*-forwarding-reference-overload)

}  // namespace hetcomm
