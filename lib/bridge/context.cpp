// The dialects that a process knows, and contexts that can load them.
#include "lib/bridge/bridge.hpp"

#include <llvm/ADT/StringExtras.h>
#include <mlir/InitAllDialects.h>
#include <mlir/InitAllExtensions.h>
#include <mlir/Target/LLVMIR/Dialect/All.h>
#include <mlir/Transforms/InliningUtils.h>

#include <atomic>

using namespace mlir;
using namespace ferrule;

namespace {

// The list only grows, so readers take no lock that a fork could leave held.
struct Registered {
  fr_bridge_dialect *table;
  const Registered *next;
};
std::atomic<const Registered *> newest;

const DialectRegistry &upstream() {
  // Never destroyed: other threads may still make contexts while the process exits.
  static const DialectRegistry *const registry = [] {
    auto *all = new DialectRegistry;
    registerAllDialects(*all);
    registerAllExtensions(*all);
    registerAllToLLVMIRTranslations(*all);
    return all;
  }();
  return *registry;
}

fr_bridge_dialect *tableNamed(StringRef name, const Registered *list) {
  for (; list; list = list->next)
    if (name == list->table->def->name)
      return list->table;
  return nullptr;
}

bool isKnown(StringRef name, const Registered *list) {
  return tableNamed(name, list) || name == "builtin" || upstream().getDialectAllocator(name);
}

TableDialect *load(MLIRContext *context, const fr_bridge_dialect &table) {
  auto *dialect = static_cast<TableDialect *>(
      context->getOrLoadDialect(table.def->name, TableDialect::resolveTypeID(),
                                [&] { return std::make_unique<TableDialect>(table, context); }));
  dialect->addTableOps();
  return dialect;
}

fr_status checkAgainst(const fr_dialect_def &def, const Registered *list) {
  if (isKnown(def.name, list))
    return fr_status_create(FR_CODE_ARGUMENT, "dialect %s: the name is taken", def.name);
  // This order also rules out cycles.
  for (StringRef name : splitNames(def.depends))
    if (!isKnown(name, list))
      return fr_status_create(FR_CODE_ARGUMENT,
                              "dialect %s: depends on '%s', which must be registered first",
                              def.name, name.str().c_str());
  for (const fr_param_def *row :
       llvm::concat<const fr_param_def *const>(rowsOf(def.types), rowsOf(def.attributes)))
    if (const fr_dialect_def *owner = ownerOf(row))
      return fr_status_create(FR_CODE_ARGUMENT, "dialect %s: the row of '%s' belongs to dialect %s",
                              def.name, row->name, owner->name);
  return FR_OK;
}

struct AlwaysInline final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Operation *, bool) const override { return true; }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const override { return true; }
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const override { return true; }
};

} // namespace

SmallVector<StringRef> ferrule::splitNames(const char *names) {
  SmallVector<StringRef> list;
  for (StringRef name : llvm::split(names ? names : "", ','))
    if (!name.trim().empty())
      list.push_back(name.trim());
  return list;
}

TableDialect::TableDialect(const fr_bridge_dialect &table, MLIRContext *context)
    : Dialect(table.def->name, context, resolveTypeID()), table(table) {
  for (StringRef name : splitNames(table.def->depends))
    loadDialect(context, name);
  addTableTypesAndAttributes();
  if (table.def->inlinable)
    addInterfaces<AlwaysInline>();
}

void ferrule::addAllDialects(DialectRegistry &registry) {
  upstream().appendTo(registry);
  for (const Registered *entry = newest; entry; entry = entry->next) {
    const fr_bridge_dialect *table = entry->table;
    registry.insert(TableDialect::resolveTypeID(), table->def->name,
                    [table](MLIRContext *context) { return load(context, *table); });
  }
}

Dialect *ferrule::loadDialect(MLIRContext *context, StringRef name) {
  const fr_bridge_dialect *table = tableNamed(name, newest);
  return table ? load(context, *table) : context->getOrLoadDialect(name);
}

fr_bridge_dialect *fr_bridge_find_dialect(const char *name) { return tableNamed(name, newest); }

const fr_dialect_def *ferrule::ownerOf(const fr_param_def *def) {
  for (const Registered *entry = newest; entry; entry = entry->next) {
    const fr_dialect_def *dialect = entry->table->def;
    if (llvm::is_contained(rowsOf(dialect->types), def) ||
        llvm::is_contained(rowsOf(dialect->attributes), def))
      return dialect;
  }
  return nullptr;
}

fr_status fr_bridge_add_dialect(fr_bridge_dialect *dialect) {
  auto *entry = new Registered{dialect, newest};
  do {
    if (fr_status status = checkAgainst(*dialect->def, entry->next)) {
      delete entry;
      return status;
    }
  } while (!newest.compare_exchange_strong(entry->next, entry));
  return FR_OK;
}

MlirContext fr_context_create(void) {
  DialectRegistry registry;
  addAllDialects(registry);
  auto *context = new MLIRContext(registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  return wrap(context);
}

fr_status fr_load_dialects(MlirContext context, const char *names) {
  for (StringRef name : splitNames(names))
    if (!loadDialect(unwrap(context), name))
      return fr_status_create(FR_CODE_ARGUMENT, "no dialect '%s' is registered",
                              name.str().c_str());
  return FR_OK;
}

void fr_bridge_emit_remark(MlirLocation loc, const char *text) { emitRemark(unwrap(loc), text); }
