#include "arguments.hpp"

#include "handles.hpp"

namespace hetcomm::c {

std::vector<std::string> addresses_of(const char* const* addresses, std::size_t count) {
  std::vector<std::string> list;
  for (const char* address : list_of(addresses, count, "addresses")) {
    list.emplace_back(required(address, "addresses[i]"));
  }
  return list;
}

void copy_text(std::string_view from, char* text, std::size_t capacity) {
  if (capacity != 0) text[from.copy(required(text, "text"), capacity - 1)] = '\0';
  if (capacity <= from.size()) {
    throw Error(Status::truncated, "the text needs a capacity of " + std::to_string(from.size() + 1));
  }
}

std::size_t size_of_structure(const void* structure, const char* name) {
  constexpr std::size_t far_beyond_any = 4096;
  std::size_t size = 0;
  std::memcpy(&size, structure, sizeof size);
  if (size <= sizeof size || size > far_beyond_any || size % sizeof(std::int32_t) != 0) {
    reject(name, "has a wrong struct_size; set that to the sizeof of the structure");
  }
  return size;
}

void read_structure(const void* from, std::span<std::byte> to, const char* name) {
  const std::span given(static_cast<const std::byte*>(from), size_of_structure(from, name));
  const std::size_t known = std::min(given.size(), to.size());
  std::ranges::copy(given.first(known), to.begin());
  if (std::ranges::any_of(given.subspan(known), [](std::byte byte) { return byte != std::byte{0}; })) {
    throw Error(Status::unsupported, std::string("`") + name + "` sets a field that hetcomm " + std::string(version()) +
                                         " does not have; run with the release that the program was built for");
  }
}

Block block_of(const hetcomm_block& block) {
  if (block.owner == nullptr) {
    if (block.offset != 0) reject("offset", "is only for a block with an owner; add it to `data`");
    return {const_cast<void*>(block.data), block.size};
  }
  if (block.data != nullptr) reject("data", "must be null in a block with an owner");
  if (const auto* const owner = find<hetcomm_buffer>(block.owner)) return owner->buffer.block(block.offset, block.size);

  const auto* const loan = find<hetcomm_loan>(block.owner);
  const auto* const sample = find<hetcomm_sample>(block.owner);
  if (loan == nullptr && sample == nullptr) reject("owner", "is not a buffer, loan or sample, or has been destroyed");
  const Block whole = loan != nullptr ? loan->loan.block() : sample->sample.block();
  if (block.offset != 0) reject("offset", "must be zero in a loan or a sample");
  if (block.size > whole.size()) reject("size", "is more than the loan or sample has");
  return whole.first(block.size);
}

BlockList::BlockList(const hetcomm_block* blocks, std::size_t count) : count_(count) {
  if (count > max_blocks) reject("count", "is more than HETCOMM_MAX_BLOCKS");
  Block* next = list_.data();
  for (const hetcomm_block& block : list_of(blocks, count, "blocks")) std::construct_at(next++, block_of(block));
}

hetcomm_status fail(Status status, const std::weak_ptr<Endpoint>& endpoint) {
  return status == Status::timed_out ? fail(status) : explained(status, endpoint.lock().get());
}

}  // namespace hetcomm::c
