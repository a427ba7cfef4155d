#include "lib/bridge/lld.h"

#include <lld/Common/Driver.h>
#include <llvm/ADT/SmallVector.h>

#include <mutex>
#include <pthread.h>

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

} // namespace

fr_status fr_link_shared(const char *const *arguments, size_t count) {
  // LLVM's thread pool would not survive a fork.
  llvm::SmallVector<const char *, 16> command = {"ld.lld", "-shared", "--threads=1"};
  command.append(arguments, arguments + count);
  std::string messages;
  llvm::raw_string_ostream out(messages);

  const std::scoped_lock lock(linking);
  if (!linkerIsSound)
    return fr_status_create(FR_CODE_INTERNAL, "the linker crashed earlier in this process");
  lld::Result result = lld::lldMain(command, out, out, {{lld::Gnu, &lld::elf::link}});
  linkerIsSound = result.canRunAgain;
  if (result.retCode == 0)
    return FR_OK;
  return fr_status_create(FR_CODE_INTERNAL, "%s", llvm::StringRef(messages).trim().str().c_str());
}
