#include "os/shared_memory.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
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
  static auto* const instance = [] {
    auto* const made = new Directory;  // Never freed: static Buffers may be destroyed after it would be.
    const auto unlock = [] { directory().mutex.unlock(); };
    ::pthread_atfork([] { directory().mutex.lock(); }, unlock, unlock);
    return made;
  }();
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

/// The kernel answers a file that grows past this limit with a signal that kills.
void refuse_if_beyond_file_size_limit(std::size_t size) {
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    throw Error(Status::failed, "cannot allocate " + std::to_string(size) +
                                    " bytes of shared memory: files are limited to " + std::to_string(limit.rlim_cur) +
                                    "; raise the limit on file size (RLIMIT_FSIZE, `ulimit -f`)");
  }
}

}  // namespace

void Mapping::reserve(std::size_t size) {
  // A huge page is mapped as one only at an aligned address.
  const std::size_t slack = size >= huge_page ? huge_page : 0;
  void* start = ::mmap(nullptr, size + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw_error("map " + std::to_string(size) + " bytes");
  reserved_ = {static_cast<std::byte*>(start), size + slack};
  if (std::size_t space = reserved_.size(); slack != 0) std::align(huge_page, size, start, space);
  bytes_ = {static_cast<std::byte*>(start), size};
}

Mapping::Mapping(int file, std::size_t size) : Mapping() {
  const bool is_aligned = size >= huge_page;
  if (is_aligned) reserve(size);
  void* const start =
      ::mmap(bytes_.data(), size, PROT_READ | PROT_WRITE, MAP_SHARED | (is_aligned ? MAP_FIXED : 0), file, 0);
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

SharedMemory::SharedMemory(std::uint64_t id, int file, std::size_t size) : id_(id), mapping_(file, size) {
  directory();  // The destructor needs it, and cannot allocate.
}

SharedMemory::~SharedMemory() {
  const std::scoped_lock lock(directory().mutex);
  const auto entry = directory().mappings.find({id_, inode_});
  if (entry != directory().mappings.end() && entry->second.expired()) directory().mappings.erase(entry);
}

std::pair<std::shared_ptr<SharedMemory>, Fd> SharedMemory::create_sparse(std::size_t size) {
  size = round_up(std::max<std::size_t>(size, 1), page_size());
  refuse_if_beyond_file_size_limit(size);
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

  const auto bytes = memory->bytes();
  if (size >= huge_page) {
    // Collapsing passes over a range that has no page yet.
    for (std::size_t at = 0; at < size; at += huge_page) bytes[at] = std::byte{0};
    ::madvise(bytes.data(), size, advise_collapse);
  }
  if (!fault_in(bytes)) throw_error("allocate " + std::to_string(size) + " bytes of shared memory");
  memory->has_pages_ = true;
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
  memory->has_pages_ = status.st_blocks * 512 >= status.st_size;
  if (memory->has_pages_) fault_in(memory->bytes());
  directory().mappings[key] = memory;
  return memory;
}

}  // namespace hetcomm::os
