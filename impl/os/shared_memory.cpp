#include "os/shared_memory.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <mutex>

#include <hetcomm/result.hpp>

#include "os/memory_file.hpp"
#include "os/system.hpp"

namespace hetcomm::os {
namespace {

// Older C libraries lack this name, and kernels before 5.14 refuse the advice.
constexpr int advise_populate_write = 23;

/// The mappings of this process, by id and inode.
struct Directory {
  std::mutex mutex;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<SharedMemory>> mappings;
};

Directory& directory() {
  static auto* const instance = [] {
    auto* const made = new Directory;  // Never freed: static Buffers may be destroyed after it would be.
    const auto unlock = [] { directory().mutex.unlock(); };
    ::pthread_atfork([] { directory().mutex.lock(); }, unlock, unlock);
    return made;
  }();
  return *instance;
}

}  // namespace

void Mapping::reserve(std::size_t size) {
  const std::size_t slack = alignment_for(size, page_size());
  void* start = ::mmap(nullptr, size + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw_error("map " + std::to_string(size) + " bytes");
  reserved_ = {static_cast<std::byte*>(start), size + slack};
  if (std::size_t space = reserved_.size(); slack != 0) std::align(slack, size, start, space);
  bytes_ = {static_cast<std::byte*>(start), size};
}

Mapping::Mapping(int file, std::size_t size, int protection) : Mapping() {
  const bool is_aligned = size >= large_unit;
  if (is_aligned) reserve(size);
  void* const start = ::mmap(bytes_.data(), size, protection, MAP_SHARED | (is_aligned ? MAP_FIXED : 0), file, 0);
  if (start == MAP_FAILED) throw_error("map shared memory");
  if (!is_aligned) reserved_ = bytes_ = {static_cast<std::byte*>(start), size};
}

Mapping::Mapping(std::span<std::byte> shared) : Mapping() {
  reserve(shared.size());
  // An old size of zero asks for a second mapping of the same pages.
  if (::mremap(shared.data(), 0, shared.size(), MREMAP_MAYMOVE | MREMAP_FIXED, bytes_.data()) == MAP_FAILED) {
    throw_error("map shared memory again");
  }
}

Mapping::~Mapping() {
  if (!reserved_.empty()) ::munmap(reserved_.data(), reserved_.size());
}

void Mapping::make_read_only() const {
  if (::mprotect(bytes_.data(), bytes_.size(), PROT_READ) != 0) throw_error("make shared memory read-only");
}

bool Mapping::unshare() const noexcept {
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  return ::mmap(bytes_.data(), bytes_.size(), PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED;
}

bool Mapping::unshare(std::size_t offset, std::span<const std::byte> contents) const noexcept {
  const std::size_t size = bytes_.size();
  void* const pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return false;
  std::ranges::copy(contents, static_cast<std::byte*>(pages) + offset);
  if (::mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, bytes_.data()) != MAP_FAILED) return true;
  ::munmap(pages, size);
  return false;
}

SharedMemory::SharedMemory(std::uint64_t id, int file, std::size_t size)
    : id_(id), mapping_(file, size, PROT_READ | PROT_WRITE) {
  directory();  // The destructor needs it, and cannot allocate.
}

SharedMemory::~SharedMemory() {
  const std::scoped_lock lock(directory().mutex);
  const auto entry = directory().mappings.find({id_, inode_});
  if (entry != directory().mappings.end() && entry->second.expired()) directory().mappings.erase(entry);
}

std::pair<std::shared_ptr<SharedMemory>, Fd> SharedMemory::create_sparse(std::size_t size) {
  size = round_up(std::max<std::size_t>(size, 1), page_size());
  Fd file = create_memory_file(size, F_SEAL_SEAL);
  auto memory = std::make_shared<SharedMemory>(random_id(), file.get(), size);
  memory->inode_ = examine_memory_file(file).st_ino;
  const std::scoped_lock lock(directory().mutex);
  directory().mappings[{memory->id_, memory->inode_}] = memory;
  return {std::move(memory), std::move(file)};
}

std::shared_ptr<SharedMemory> SharedMemory::create(std::size_t size) {
  refuse_if_beyond_memory(size);
  if (size >= large_unit / 2) size = round_up(size, large_unit);
  auto [memory, file] = create_sparse(size);
  memory->file_ = std::move(file);
  populate(memory->bytes());
  memory->has_pages_ = true;
  return memory;
}

bool SharedMemory::fault_in(std::span<std::byte> bytes) noexcept {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % page_size();
  if (::madvise(bytes.data() - lead, lead + bytes.size(), advise_populate_write) == 0) return true;
  if (errno != EINVAL) return false;
  read_each_page({bytes.data() - lead, lead + bytes.size()});
  return true;
}

std::shared_ptr<SharedMemory> SharedMemory::import(std::uint64_t id, const Fd& file) {
  const struct stat status = examine_memory_file(file);

  std::shared_ptr<SharedMemory> memory;  // Declared before the lock, which its destructor takes.
  const std::scoped_lock lock(directory().mutex);
  const std::pair<std::uint64_t, std::uint64_t> key{id, status.st_ino};
  if (const auto known = directory().mappings.find(key); known != directory().mappings.end()) {
    memory = known->second.lock();
    if (memory) return memory;
  }
  memory = std::make_shared<SharedMemory>(id, file.get(), static_cast<std::size_t>(status.st_size));
  memory->inode_ = status.st_ino;
  memory->has_pages_ = has_all_pages(status);
  if (memory->has_pages_) fault_in(memory->bytes());
  directory().mappings[key] = memory;
  return memory;
}

}  // namespace hetcomm::os
