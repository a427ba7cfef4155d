#include "lib/bridge/lld.h"

#include <lld/Common/Driver.h>
#include <llvm/ADT/SmallVector.h>

#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <mutex>
#include <pthread.h>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

namespace {

// lld keeps its state in globals.
std::mutex linking;
bool linkerIsSound = true;

// A child must inherit neither a held lock nor half of a link.
__attribute__((constructor)) void pauseLinkingAtFork() {
  auto unlock = [] { linking.unlock(); };
  pthread_atfork([] { linking.lock(); }, unlock, unlock);
}

void readAll(int from, std::string &into) {
  char chunk[1 << 14];
  for (ssize_t count; (count = read(from, chunk, sizeof chunk)) != 0;) {
    if (count > 0)
      into.append(chunk, static_cast<size_t>(count));
    else if (errno != EINTR)
      return;
  }
}

// lld writes to a path, and next to it unless it is a pipe; a pipe needs no writable folder.
fr_status linkThroughPipe(const char *const *arguments, size_t count, std::string &library) {
  const std::scoped_lock lock(linking);
  if (!linkerIsSound)
    return fr_status_create(FR_CODE_INTERNAL, "the linker crashed earlier in this process");
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return fr_status_create(FR_CODE_IO, "cannot open a pipe to the linker: %s", strerror(errno));
  const std::string output = "/proc/self/fd/" + std::to_string(ends[1]);
  // LLVM's thread pool would not survive a fork.
  llvm::SmallVector<const char *, 16> command = {"ld.lld", "-shared", "--threads=1", "-o",
                                                 output.c_str()};
  command.append(arguments, arguments + count);
  std::string messages;
  llvm::raw_string_ostream out(messages);

  struct Reader {
    int from;
    std::string &into;
  } reader = {ends[0], library};
  pthread_t thread;
  const int refused = pthread_create(
      &thread, nullptr,
      [](void *data) -> void * {
        readAll(static_cast<Reader *>(data)->from, static_cast<Reader *>(data)->into);
        return nullptr;
      },
      &reader);
  lld::Result result = {0, true};
  if (!refused)
    result = lld::lldMain(command, out, out, {{lld::Gnu, &lld::elf::link}});
  close(ends[1]);
  if (!refused)
    pthread_join(thread, nullptr);
  close(ends[0]);
  linkerIsSound = result.canRunAgain;
  if (refused)
    return fr_status_create(FR_CODE_IO, "cannot start a thread to link: %s", strerror(refused));
  if (result.retCode != 0)
    return fr_status_create(FR_CODE_INTERNAL, "%s", llvm::StringRef(messages).trim().str().c_str());
  return FR_OK;
}

} // namespace

fr_status fr_link_shared(const char *const *arguments, size_t count, void **bytes, size_t *size) {
  std::string library;
  FR_TRY(linkThroughPipe(arguments, count, library));
  *size = library.size();
  *bytes = std::malloc(*size);
  if (!*bytes)
    return fr_status_create(FR_CODE_MEMORY, "out of memory for %zu bytes of code", *size);
  library.copy(static_cast<char *>(*bytes), *size);
  return FR_OK;
}
