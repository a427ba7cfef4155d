// Types and attributes that are a row and a list of parameters.
//
// Upstream's dynamic types would do, except that they need a definition object for each context
// and hide their parameters from AttrTypeReplacer.
#include "lib/bridge/bridge.hpp"

#include <llvm/Support/StringSaver.h>
#include <mlir/IR/DialectImplementation.h>

using namespace mlir;
using namespace ferrule;

namespace {

template <typename Base> struct Storage : Base {
  using KeyTy = ArrayRef<Attribute>;
  explicit Storage(KeyTy parameters) : parameters(parameters) {}
  bool operator==(const KeyTy &key) const { return key == parameters; }
  static Storage *construct(StorageUniquer::StorageAllocator &allocator, const KeyTy &key) {
    return new (allocator.allocate<Storage>()) Storage(allocator.copyInto(key));
  }
  KeyTy parameters;
};

// `Handle` is Type or Attribute.
template <typename Handle> struct Instance : Handle {
  using ImplType = Storage<typename Handle::ImplType>;
  using Handle::Handle;
  static constexpr bool isType = std::is_same_v<Handle, Type>;
  using Uniquer = std::conditional_t<isType, detail::TypeUniquer, detail::AttributeUniquer>;
  static constexpr const char *noun = isType ? "type" : "attribute";

  static Handle get(MLIRContext *context, TypeID id, ArrayRef<Attribute> parameters) {
    return Uniquer::template getWithTypeID<Instance>(context, id, parameters);
  }
  static ArrayRef<Attribute> parametersOf(Handle handle) {
    return static_cast<const ImplType *>(handle.getImpl())->parameters;
  }
  static void walk(Handle handle, function_ref<void(Attribute)> visit, function_ref<void(Type)>) {
    llvm::for_each(parametersOf(handle), visit);
  }
  static Handle replace(Handle handle, ArrayRef<Attribute> parameters, ArrayRef<Type>) {
    return get(handle.getContext(), handle.getTypeID(), parameters);
  }
};

template <typename Handle>
Handle getLoaded(MLIRContext *context, StorageUniquer &uniquer, const fr_param_def *def,
                 ArrayRef<MlirAttribute> parameters) {
  if (!uniquer.isParametricStorageInitialized(idOf(def))) {
    if (const fr_dialect_def *owner = ownerOf(def))
      loadDialect(context, owner->name);
    if (!uniquer.isParametricStorageInitialized(idOf(def)))
      return {};
  }
  auto list = llvm::map_to_vector<8>(parameters, [](MlirAttribute item) { return unwrap(item); });
  return Instance<Handle>::get(context, idOf(def), list);
}

template <typename Handle>
Handle parseInstance(DialectAsmParser &text, const fr_bridge_dialect &table,
                     ArrayRef<const fr_param_def *> rows) {
  SMLoc start = text.getCurrentLocation();
  StringRef name;
  if (text.parseKeyword(&name))
    return {};
  const auto *found = llvm::find_if(rows, [&](const auto *row) { return name == row->name; });
  if (found == rows.end()) {
    text.emitError(start) << "dialect " << table.def->name << " has no " << Instance<Handle>::noun
                          << " '" << name << "'";
    return {};
  }
  const fr_param_def *def = *found;
  fr_parser parser(text);
  if (!parser.finish((def->parse ? def : table.default_syntax)->parse(&parser)))
    return {};
  auto parameters = wrapAll(parser.parameters);
  if (const char *fault =
          def->verify ? def->verify(wrap(text.getContext()), parameters.data(), parameters.size())
                      : nullptr) {
    text.emitError(start) << table.def->name << "." << name << ": " << fault;
    return {};
  }
  return Instance<Handle>::get(text.getContext(), idOf(def), parser.parameters);
}

template <typename Handle>
void printInstance(Handle handle, DialectAsmPrinter &text, const fr_bridge_dialect &table) {
  const auto *def = static_cast<const fr_param_def *>(handle.getTypeID().getAsOpaquePointer());
  text << def->name;
  fr_printer printer{text, nullptr};
  auto parameters = wrapAll(Instance<Handle>::parametersOf(handle));
  (def->print ? def : table.default_syntax)->print(&printer, parameters.data(), parameters.size());
}

} // namespace

void TableDialect::addTableTypesAndAttributes() {
  auto fullName = [&](const fr_param_def *def) {
    return llvm::StringSaver(fullNames).save(getNamespace() + "." + def->name);
  };
  auto noTraits = [](TypeID) { return false; };
  // MLIR borrows the callbacks, so they are functions rather than temporary closures.
  for (const fr_param_def *def : rowsOf(table.def->types)) {
    using Kind = Instance<Type>;
    addType(idOf(def), AbstractType::get(*this, {}, noTraits, Kind::walk, Kind::replace, idOf(def),
                                         fullName(def)));
    Kind::Uniquer::registerType<Kind>(getContext(), idOf(def));
  }
  for (const fr_param_def *def : rowsOf(table.def->attributes)) {
    using Kind = Instance<Attribute>;
    addAttribute(idOf(def), AbstractAttribute::get(*this, {}, noTraits, Kind::walk, Kind::replace,
                                                   idOf(def), fullName(def)));
    Kind::Uniquer::registerAttribute<Kind>(getContext(), idOf(def));
  }
}

Type TableDialect::parseType(DialectAsmParser &parser) const {
  return parseInstance<Type>(parser, table, rowsOf(table.def->types));
}

Attribute TableDialect::parseAttribute(DialectAsmParser &parser, Type type) const {
  auto attr = parseInstance<Attribute>(parser, table, rowsOf(table.def->attributes));
  lastTrailingType() = {attr, type};
  return attr;
}

void TableDialect::printType(Type type, DialectAsmPrinter &printer) const {
  printInstance(type, printer, table);
}

void TableDialect::printAttribute(Attribute attr, DialectAsmPrinter &printer) const {
  printInstance(attr, printer, table);
}

MlirType fr_type_get(MlirContext context, const fr_param_def *def, const MlirAttribute *parameters,
                     size_t count) {
  MLIRContext *owner = unwrap(context);
  return wrap(getLoaded<Type>(owner, owner->getTypeUniquer(), def, {parameters, count}));
}

MlirAttribute fr_attr_get(MlirContext context, const fr_param_def *def,
                          const MlirAttribute *parameters, size_t count) {
  MLIRContext *owner = unwrap(context);
  return wrap(getLoaded<Attribute>(owner, owner->getAttributeUniquer(), def, {parameters, count}));
}

bool fr_type_is(MlirType type, const fr_param_def *def) {
  return type.ptr && unwrap(type).getTypeID() == idOf(def);
}

bool fr_attr_is(MlirAttribute attr, const fr_param_def *def) {
  return attr.ptr && unwrap(attr).getTypeID() == idOf(def);
}

size_t fr_type_parameter_count(MlirType type) {
  return Instance<Type>::parametersOf(unwrap(type)).size();
}

size_t fr_attr_parameter_count(MlirAttribute attr) {
  return Instance<Attribute>::parametersOf(unwrap(attr)).size();
}

MlirAttribute fr_type_parameter(MlirType type, size_t index) {
  return wrap(Instance<Type>::parametersOf(unwrap(type))[index]);
}

MlirAttribute fr_attr_parameter(MlirAttribute attr, size_t index) {
  return wrap(Instance<Attribute>::parametersOf(unwrap(attr))[index]);
}

bool fr_bridge_owns_attr(MlirAttribute attr) {
  return TableDialect::is(&unwrap(attr).getDialect());
}
