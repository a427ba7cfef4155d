// Rows of an op table as registered operations, with traits and interfaces.
#include "lib/bridge/bridge.hpp"

#include <mlir/IR/SymbolTable.h>
#include <mlir/Interfaces/ControlFlowInterfaces.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

using namespace mlir;
using namespace ferrule;

namespace {

const fr_bridge_op &rowOf(Operation *op) {
  return *static_cast<const fr_bridge_op *>(op->getName().getTypeID().getAsOpaquePointer());
}

struct Effects : MemoryEffectOpInterface::FallbackModel<Effects> {
  static void getEffects(Operation *op, SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
    unsigned traits = rowOf(op).def->traits;
    if (traits & FR_READS)
      effects.emplace_back(MemoryEffects::Read::get());
    if (traits & FR_WRITES)
      effects.emplace_back(MemoryEffects::Write::get());
    if (traits & FR_ALLOCATES)
      for (OpResult result : op->getResults())
        effects.emplace_back(MemoryEffects::Allocate::get(), result);
  }
};

struct Speculatable : ConditionallySpeculatable::FallbackModel<Speculatable> {
  static Speculation::Speculatability getSpeculatability(Operation *op) {
    return rowOf(op).def->traits & FR_RECURSIVE ? Speculation::RecursivelySpeculatable
                                                : Speculation::Speculatable;
  }
};

struct SymbolUser : SymbolUserOpInterface::FallbackModel<SymbolUser> {
  static LogicalResult verifySymbolUses(Operation *op, SymbolTableCollection &tables) {
    return success(
        rowOf(op).def->verify_symbols(wrap(op), reinterpret_cast<fr_symbols *>(&tables)));
  }
};

struct Branch : BranchOpInterface::FallbackModel<Branch> {
  static SuccessorOperands getSuccessorOperands(Operation *op, unsigned index) {
    const fr_bridge_op &row = rowOf(op);
    unsigned end = op->getNumOperands();
    unsigned first = index == row.forwarded_to ? row.first_forwarded : end;
    return SuccessorOperands(MutableOperandRange(op, first, end - first));
  }
  static std::optional<BlockArgument> getSuccessorBlockArgument(Operation *op, unsigned operand) {
    const fr_bridge_op &row = rowOf(op);
    if (row.forwarded_to == SIZE_MAX || operand < row.first_forwarded)
      return std::nullopt;
    return op->getSuccessor(row.forwarded_to)->getArgument(operand - row.first_forwarded);
  }
  static Block *getSuccessorForOperands(Operation *, ArrayRef<Attribute>) { return nullptr; }
  static bool areTypesCompatible(Operation *, Type x, Type y) { return x == y; }
};

// Never registered: a view of any op that lends it upstream's default methods for symbols.
struct AnySymbol : Op<AnySymbol, SymbolOpInterface::Trait> {
  using Op::Op;
  static bool classof(Operation *) { return true; }
};

detail::InterfaceMap interfacesOf(const fr_op_def &def) {
  detail::InterfaceMap map;
  if (def.traits & (FR_PURE | FR_CONSTANT | FR_MAY_FAIL | FR_READS | FR_WRITES | FR_ALLOCATES))
    map.insertModels<Effects>();
  if (def.traits & (FR_PURE | FR_CONSTANT))
    map.insertModels<Speculatable>();
  if (def.traits & FR_SYMBOL)
    map.insertModels<SymbolOpInterface::Model<AnySymbol>>();
  if (def.verify_symbols)
    map.insertModels<SymbolUser>();
  if (def.successors)
    map.insertModels<Branch>();
  return map;
}

SmallVector<TypeID, 4> traitsOf(const fr_op_def &def) {
  const std::pair<unsigned, TypeID> all[] = {
      {FR_RECURSIVE, TypeID::get<OpTrait::HasRecursiveMemoryEffects>()},
      {FR_TERMINATOR, TypeID::get<OpTrait::IsTerminator>()},
      {FR_COMMUTATIVE, TypeID::get<OpTrait::IsCommutative>()},
      {FR_CONSTANT, TypeID::get<OpTrait::ConstantLike>()},
      {FR_ISOLATED, TypeID::get<OpTrait::IsIsolatedFromAbove>()},
      {FR_NO_TERMINATOR, TypeID::get<OpTrait::NoTerminator>()},
      {FR_NO_TERMINATOR, TypeID::get<OpTrait::SingleBlock>()},
  };
  SmallVector<TypeID, 4> traits;
  for (auto [bit, id] : all)
    if (def.traits & bit)
      traits.push_back(id);
  return traits;
}

class TableOp final : public OperationName::Impl {
public:
  TableOp(const fr_bridge_op &row, Dialect *dialect)
      : Impl(row.full_name, dialect, idOf(&row), interfacesOf(*row.def)), row(row), def(*row.def),
        traits(traitsOf(def)) {}

  bool hasTrait(TypeID id) override { return llvm::is_contained(traits, id); }

  LogicalResult verifyInvariants(Operation *op) override {
    if (!row.verify_structure(&row, wrap(op)))
      return failure();
    if ((def.traits & FR_TERMINATOR) && failed(OpTrait::impl::verifyIsTerminator(op)))
      return failure();
    for (unsigned i = 0; i < op->getNumSuccessors(); i++)
      if (failed(detail::verifyBranchSuccessorOperands(op, i, Branch::getSuccessorOperands(op, i))))
        return failure();
    return def.traits & FR_SYMBOL ? SymbolOpInterface::Trait<AnySymbol>::verifyTrait(op)
                                  : success();
  }

  LogicalResult verifyRegionInvariants(Operation *op) override {
    if ((def.traits & FR_ISOLATED) && failed(OpTrait::impl::verifyIsIsolatedFromAbove(op)))
      return failure();
    return success(!def.verify || def.verify(wrap(op)));
  }

  LogicalResult foldHook(Operation *op, ArrayRef<Attribute> constants,
                         SmallVectorImpl<OpFoldResult> &results) override {
    if (OpFoldResult folded = fold(op, constants)) {
      results.push_back(folded);
      return success();
    }
    if (def.traits & FR_COMMUTATIVE)
      return OpTrait::impl::foldCommutative(op, constants, results);
    return failure();
  }

  void getCanonicalizationPatterns(RewritePatternSet &patterns, MLIRContext *) override {
    if (def.canonicalize)
      addRule(patterns, {row.full_name, def.canonicalize});
  }

  OperationName::ParseAssemblyFn getParseAssemblyFn() override {
    return [this](OpAsmParser &text, OperationState &state) -> ParseResult {
      fr_parser parser(text, state);
      bool parsed = def.parse ? def.parse(&parser) : row.parse(&row, &parser);
      return success(parser.finish(parsed));
    };
  }

  void printAssembly(Operation *op, OpAsmPrinter &text, StringRef) override {
    text << row.full_name;
    fr_printer printer{text, &text};
    if (def.print)
      def.print(&printer, wrap(op));
    else
      row.print(&row, &printer, wrap(op));
  }

  // These ops have no properties: every attribute is in the op's dictionary.
  using EmitError = function_ref<InFlightDiagnostic()>;
  std::optional<Attribute> getInherentAttr(Operation *op, StringRef name) override {
    return op->getDiscardableAttr(name);
  }
  void setInherentAttr(Operation *op, StringAttr name, Attribute value) override {
    op->setDiscardableAttr(name, value);
  }
  LogicalResult setPropertiesFromAttr(OperationName, OpaqueProperties, Attribute,
                                      EmitError emitError) override {
    return emitError() << "write its attributes as {...}, not as <{...}>";
  }
  void populateDefaultAttrs(const OperationName &, NamedAttrList &) override {}
  void populateInherentAttrs(Operation *, NamedAttrList &) override {}
  LogicalResult verifyInherentAttrs(OperationName, NamedAttrList &, EmitError) override {
    return success();
  }
  int getOpPropertyByteSize() override { return 0; }
  void initProperties(OperationName, OpaqueProperties, OpaqueProperties) override {}
  void deleteProperties(OpaqueProperties) override {}
  void populateDefaultProperties(OperationName, OpaqueProperties) override {}
  Attribute getPropertiesAsAttr(Operation *) override { return {}; }
  void copyProperties(OpaqueProperties, OpaqueProperties) override {}
  bool compareProperties(OpaqueProperties, OpaqueProperties) override { return true; }
  llvm::hash_code hashProperties(OpaqueProperties) override { return {0}; }

private:
  OpFoldResult fold(Operation *op, ArrayRef<Attribute> constants) const {
    if (def.traits & FR_CONSTANT)
      return op->getDiscardableAttr("value");
    if (!def.fold || op->getNumResults() != 1)
      return {};
    fr_folded folded = def.fold(wrap(op), wrapAll(constants).data());
    Value value = unwrap(folded.value);
    if (!value)
      return unwrap(folded.constant);
    // MLIR replaces uses without looking at their types.
    Value result = op->getResult(0);
    return value != result && value.getType() == result.getType() ? value : OpFoldResult();
  }

  const fr_bridge_op &row;
  const fr_op_def &def;
  SmallVector<TypeID, 4> traits;
};

} // namespace

void TableDialect::addTableOps() {
  while (const fr_bridge_op *row = fr_bridge_next_op(&table, lastAdded)) {
    lastAdded = row;
    SmallVector<StringRef> names(row->attribute_names, row->attribute_names + row->attribute_count);
    RegisteredOperationName::insert(std::make_unique<TableOp>(*row, this), names);
  }
}

const fr_op_def *fr_op_def_of(MlirOperation op) {
  if (!op.ptr)
    return nullptr;
  OperationName name = unwrap(op)->getName();
  return name.isRegistered() && TableDialect::is(name.getDialect()) ? rowOf(unwrap(op)).def
                                                                    : nullptr;
}

const fr_bridge_op *fr_bridge_find_op(MlirContext context, const char *name) {
  std::optional<RegisteredOperationName> found =
      RegisteredOperationName::lookup(name, unwrap(context));
  if (!found || !TableDialect::is(&found->getDialect()))
    return nullptr;
  return static_cast<const fr_bridge_op *>(found->getTypeID().getAsOpaquePointer());
}

MlirOperation fr_lookup_symbol(fr_symbols *symbols, MlirOperation op, MlirAttribute reference) {
  auto name = dyn_cast_if_present<SymbolRefAttr>(unwrap(reference));
  if (!name)
    return {nullptr};
  auto *tables = reinterpret_cast<SymbolTableCollection *>(symbols);
  return wrap(tables ? tables->lookupNearestSymbolFrom(unwrap(op), name)
                     : SymbolTable::lookupNearestSymbolFrom(unwrap(op), name));
}
