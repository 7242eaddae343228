#include "os/sealed_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <hetcomm/result.hpp>

#include "os/memory_file.hpp"
#include "os/system.hpp"

namespace hetcomm::os {
namespace {

std::size_t whole_pages(std::size_t size) { return round_up(size, size >= large_unit ? large_unit : page_size()); }

}  // namespace

SealedMemory::SealedMemory(std::size_t capacity)
    : file_(create_memory_file(whole_pages(capacity), 0)), mapping_(file_.get(), whole_pages(capacity), PROT_NONE) {
  // A mapping from before this seal may still be made writable.
  if (::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) != 0)
    throw_error("seal shared memory against its readers, which needs Linux 5.1");
  ::madvise(data(), mapping_.bytes().size(), MADV_DONTDUMP);  // Dumping a page that was never used would allocate it.
}

SealedMemory::SealedMemory(const Fd& file)
    : mapping_(file.get(), static_cast<std::size_t>(examine_memory_file(file).st_size), PROT_NONE) {
  ::madvise(data(), mapping_.bytes().size(), MADV_DONTDUMP);
}

void SealedMemory::open(std::size_t size) {
  if (size <= opened_) return;
  if (size > mapping_.bytes().size()) throw Error(Status::failed, "the peer's shared memory is shorter than it says");
  const std::span fresh = mapping_.bytes().first(std::min(whole_pages(size), mapping_.bytes().size())).subspan(opened_);
  if (file_) refuse_if_beyond_memory(size);
  if (::mprotect(fresh.data(), fresh.size(), file_ ? PROT_READ | PROT_WRITE : PROT_READ) != 0)
    throw_error("map shared memory");
  ::madvise(fresh.data(), fresh.size(), MADV_DODUMP);
  file_ ? populate(fresh) : read_each_page(fresh);
  opened_ += fresh.size();
}

}  // namespace hetcomm::os
