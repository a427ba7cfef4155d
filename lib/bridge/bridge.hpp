// What the bridge's files share.
#ifndef FERRULE_BRIDGE_BRIDGE_HPP
#define FERRULE_BRIDGE_BRIDGE_HPP

#include "lib/bridge/dialect.h"

#include <mlir/CAPI/IR.h>
#include <mlir/IR/Dialect.h>
#include <mlir/IR/OpImplementation.h>

namespace mlir {
class RewritePatternSet;
class RewriterBase;
} // namespace mlir

namespace ferrule {

// All dialects that are defined in C share this class and its TypeID.
class TableDialect final : public mlir::Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TableDialect)

  TableDialect(const fr_bridge_dialect &table, mlir::MLIRContext *context);

  mlir::Type parseType(mlir::DialectAsmParser &parser) const override;
  void printType(mlir::Type type, mlir::DialectAsmPrinter &printer) const override;
  mlir::Attribute parseAttribute(mlir::DialectAsmParser &parser, mlir::Type type) const override;
  void printAttribute(mlir::Attribute attr, mlir::DialectAsmPrinter &printer) const override;
  mlir::Operation *materializeConstant(mlir::OpBuilder &builder, mlir::Attribute value,
                                       mlir::Type type, mlir::Location loc) override;

  static bool is(const mlir::Dialect *dialect) {
    return dialect && dialect->getTypeID() == resolveTypeID();
  }

  // Registers the rows that this context does not have yet.
  void addTableOps();

private:
  void addTableTypesAndAttributes();

  const fr_bridge_dialect &table;
  const fr_bridge_op *lastAdded = nullptr;
  llvm::BumpPtrAllocator fullNames;
};

// Upstream's dialects and all that were registered from C.
void addAllDialects(mlir::DialectRegistry &registry);
// Also brings the context up to date with what was registered from C after it was made.
mlir::Dialect *loadDialect(mlir::MLIRContext *context, llvm::StringRef name);
// The registered dialect that lists this type or attribute; null if there is none.
const fr_dialect_def *ownerOf(const fr_param_def *def);

// Splits "a, b". Takes null as the empty list.
llvm::SmallVector<llvm::StringRef> splitNames(const char *names);

// The rows of a list that ends with null, or is null.
template <typename Row> llvm::ArrayRef<const Row *> rowsOf(const Row *const *list) {
  size_t count = 0;
  while (list && list[count])
    count++;
  return {list, count};
}

// Tables live as long as the process, so a row's address serves as its TypeID.
inline mlir::TypeID idOf(const void *row) { return mlir::TypeID::getFromOpaquePointer(row); }

template <typename Range> auto wrapAll(const Range &range) {
  return llvm::map_to_vector<8>(range, [](auto item) { return wrap(item); });
}

// A builder at the rewriter's insertion point.
fr_builder builderAt(mlir::RewriterBase &rewriter, mlir::Location loc);
void addRule(mlir::RewritePatternSet &patterns, const fr_rule &rule);

// MLIR takes the `: type` after a dialect's attribute as part of it. Ours have no type, so the
// dialect leaves it here, and fr_parse_attribute gives it back to the enclosing syntax.
struct TrailingType {
  mlir::Attribute after;
  mlir::Type type;
};
TrailingType &lastTrailingType();

} // namespace ferrule

struct fr_parser {
  explicit fr_parser(mlir::AsmParser &parser) : text(parser) {}
  fr_parser(mlir::OpAsmParser &parser, mlir::OperationState &state)
      : text(parser), op(&parser), state(&state) {}

  // Whether the parse succeeded, given what the C callback returned.
  bool finish(bool parsed);

  mlir::AsmParser &text;
  bool failed = false;
  // Read ahead: see TrailingType.
  bool pendingColon = false;
  mlir::Type pendingType;

  llvm::SmallVector<mlir::Attribute> parameters;

  mlir::OpAsmParser *op = nullptr;
  mlir::OperationState *state = nullptr;
  llvm::SmallVector<mlir::OpAsmParser::UnresolvedOperand, 4> uses;
  llvm::SmallVector<mlir::OpAsmParser::Argument, 0> regionArguments;
  llvm::SmallVector<MlirValue, 0> resolved;
};

struct fr_printer {
  mlir::AsmPrinter &text;
  mlir::OpAsmPrinter *op;
};

#endif
