#include "os/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <map>
#include <mutex>

#include <hetcomm/result.hpp>

#include "os/system.hpp"

namespace hetcomm::os {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;
// Older C libraries lack these names, and older kernels refuse the advice, which costs only speed.
constexpr int advise_populate_write = 23;
constexpr int advise_collapse = 25;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

std::size_t page_size() noexcept { return static_cast<std::size_t>(::getpagesize()); }

/// The mappings of this process, by id and inode.
struct Directory {
  std::mutex mutex;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<SharedMemory>> mappings;
};

Directory& directory() {
  static auto* const instance = new Directory;  // Never freed: static Buffers may be destroyed after it would be.
  return *instance;
}

struct stat status_of(const Fd& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) throw_error("examine shared memory");
  return status;
}

/// A memory file is not charged until it is touched, and then the kernel kills instead of refusing.
void refuse_if_beyond_memory(std::size_t size) {
  struct sysinfo info{};
  if (::sysinfo(&info) == 0 && size / info.mem_unit > info.totalram + info.totalswap) {
    throw Error(Status::failed, "cannot allocate " + std::to_string(size) + " bytes: this host has less memory");
  }
}

}  // namespace

SharedMemory::SharedMemory(std::uint64_t id, int file, std::size_t size) : id_(id) {
  // A huge page is mapped as one only at an aligned address.
  const std::size_t slack = size >= huge_page ? huge_page : 0;
  void* start = ::mmap(nullptr, size + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw_error("map " + std::to_string(size) + " bytes");
  reserved_ = {static_cast<std::byte*>(start), size + slack};
  if (std::size_t space = reserved_.size(); slack != 0) std::align(huge_page, size, start, space);
  if (::mmap(start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
    const int error = errno;
    ::munmap(reserved_.data(), reserved_.size());
    throw_error("map shared memory", error);
  }
  bytes_ = {static_cast<std::byte*>(start), size};
}

SharedMemory::~SharedMemory() {
  attachments_.clear();
  ::munmap(reserved_.data(), reserved_.size());
  const std::scoped_lock lock(directory().mutex);
  const auto entry = directory().mappings.find({id_, inode_});
  if (entry != directory().mappings.end() && entry->second.expired()) directory().mappings.erase(entry);
}

std::pair<std::shared_ptr<SharedMemory>, Fd> SharedMemory::create_sparse(std::size_t size) {
  size = round_up(std::max<std::size_t>(size, 1), page_size());
  Fd file = checked(::memfd_create("hetcomm", MFD_CLOEXEC | MFD_ALLOW_SEALING), "create shared memory");
  if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw_error("allocate " + std::to_string(size) + " bytes of shared memory");
  }
  auto memory = std::make_shared<SharedMemory>(random_id(), file.get(), size);
  memory->inode_ = status_of(file).st_ino;
  const std::scoped_lock lock(directory().mutex);
  directory().mappings[{memory->id_, memory->inode_}] = memory;
  return {std::move(memory), std::move(file)};
}

std::shared_ptr<SharedMemory> SharedMemory::create(std::size_t size) {
  refuse_if_beyond_memory(size);
  if (size >= huge_page / 2) size = round_up(size, huge_page);
  auto [memory, file] = create_sparse(size);
  memory->file_ = std::move(file);

  const auto bytes = memory->bytes_;
  if (size >= huge_page) {
    // Collapsing passes over a range that has no page yet.
    for (std::size_t at = 0; at < size; at += huge_page) bytes[at] = std::byte{0};
    ::madvise(bytes.data(), size, advise_collapse);
  }
  if (!fault_in(bytes)) throw_error("allocate " + std::to_string(size) + " bytes of shared memory");
  return memory;
}

bool SharedMemory::fault_in(std::span<std::byte> bytes) noexcept {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % page_size();
  return ::madvise(bytes.data() - lead, lead + bytes.size(), advise_populate_write) == 0 || errno == EINVAL;
}

std::shared_ptr<SharedMemory> SharedMemory::import(std::uint64_t id, const Fd& file) {
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) throw Error(Status::failed, "the peer sent memory that is not sealed");
  const struct stat status = status_of(file);

  std::shared_ptr<SharedMemory> memory;  // Declared before the lock, which its destructor takes.
  const std::scoped_lock lock(directory().mutex);
  const std::pair<std::uint64_t, std::uint64_t> key{id, status.st_ino};
  if (const auto known = directory().mappings.find(key); known != directory().mappings.end()) {
    memory = known->second.lock();
    if (memory) return memory;
  }
  memory = std::make_shared<SharedMemory>(id, file.get(), static_cast<std::size_t>(status.st_size));
  memory->inode_ = status.st_ino;
  // Only pages that the peer has paid for are faulted in.
  if (status.st_blocks * 512 >= status.st_size) fault_in(memory->bytes_);
  directory().mappings[key] = memory;
  return memory;
}

}  // namespace hetcomm::os
