// Child processes, and the line on which a check talks to them without the library.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/must.hpp"

namespace hetcomm::conformance {

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) noexcept : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();
  [[nodiscard]] int get() const noexcept { return fd_; }

 private:
  int fd_;
};

/// A stream socket. Every wait on it ends in a Failure after `patience`, or when the other end is gone.
class Line {
 public:
  Line() = default;
  explicit Line(Descriptor socket) : socket_(std::move(socket)) {}

  void write(std::string_view bytes, Where where = Where::current()) const;
  [[nodiscard]] std::string read(std::size_t size, Where where = Where::current()) const;
  [[nodiscard]] std::string read_to_end() const;
  /// True if a read would not wait longer than this.
  [[nodiscard]] bool readable(std::chrono::milliseconds timeout = 0ms) const;
  void end_writing() const;

  /// Whole texts.
  void tell(std::string_view text, Where where = Where::current()) const;
  [[nodiscard]] std::string hear(Where where = Where::current()) const;

  /// These three allocate nothing.
  void signal(Where where = Where::current()) const { tell({}, where); }
  void await(Where where = Where::current()) const { (void)hear(where); }
  void meet(Where where = Where::current()) const;

 protected:
  /// Makes this one end of a new pair, and returns the other.
  Descriptor open_pair();

 private:
  Descriptor socket_;
};

/// A process on this host or another. It is killed if it outlives this object.
class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  virtual ~Child() = default;

  /// 0 on another host.
  [[nodiscard]] virtual pid_t id() const { return 0; }
  virtual void send_signal(int number) const = 0;
  /// Returns once it has really stopped, or ended.
  virtual void stop() const = 0;
  [[nodiscard]] virtual bool is_stopped() const = 0;
  /// Its status as from `waitpid`. One that is still there after `patience` is killed.
  virtual int wait() = 0;
};

/// Started by exec, so that it inherits no thread, lock or device.
class Process final : public Child {
 public:
  /// `socket` becomes each of the child's descriptors `as`.
  Process(const std::vector<std::string>& arguments, const Descriptor& socket, const std::vector<int>& as);
  ~Process() override;

  [[nodiscard]] pid_t id() const override { return id_; }
  void send_signal(int number) const override;
  void stop() const override;
  [[nodiscard]] bool is_stopped() const override;
  int wait() override;

 private:
  pid_t id_ = 0;
  bool reaped_ = false;
  int status_ = 0;
};

/// What plays a check's other processes: this program, or the one that HETCOMM_CONFORMANCE_PEER names. That may be a
/// build for another processor, or a script that starts one in an emulator.
std::string peer_program();

/// The path of a program. Throws NotAvailable, naming the Debian package.
std::string find_tool(const std::string& name, const std::string& package);

/// A program that we did not write, with this line as its standard input and output.
class Tool : public Line {
 public:
  explicit Tool(const std::vector<std::string>& arguments) : process_(arguments, open_pair(), {0, 1}) {}
  /// Its exit status, once it has ended.
  int finish() { return process_.wait(); }

 private:
  Process process_;
};

}  // namespace hetcomm::conformance
