// MLIR's dialect conversion, for C.
#include "ferrule/conversion.h"
#include "lib/bridge/bridge.hpp"

#include <mlir/Dialect/ControlFlow/Transforms/StructuralTypeConversions.h>
#include <mlir/Dialect/Func/Transforms/FuncConversions.h>
#include <mlir/Dialect/SCF/Transforms/Patterns.h>
#include <mlir/Interfaces/FunctionInterfaces.h>
#include <mlir/Transforms/DialectConversion.h>

using namespace mlir;
using namespace ferrule;

struct fr_converter {
  const fr_conversion &conversion;
  TypeConverter types;
  ConversionPatternRewriter *rewriter = nullptr; // that of the rule being applied
};

namespace {

class ConversionRule final : public ConversionPattern {
public:
  using AnyOp = MatchAnyOpTypeTag;

  // The benefit puts these before upstream's patterns for control flow.
  template <typename Root>
  ConversionRule(Root root, const fr_conversion_rule &rule, fr_converter &converter,
                 MLIRContext *context)
      : ConversionPattern(converter.types, root, /*benefit=*/2, context), rule(rule),
        converter(converter) {}

  using ConversionPattern::matchAndRewrite;
  LogicalResult matchAndRewrite(Operation *op, ArrayRef<Value> operands,
                                ConversionPatternRewriter &rewriter) const override {
    converter.rewriter = &rewriter;
    fr_builder builder = builderAt(rewriter, op->getLoc());
    auto values = wrapAll(operands);
    return success(rule.apply(&builder, wrap(op), {values.data(), values.size()}, &converter));
  }

private:
  const fr_conversion_rule &rule;
  fr_converter &converter;
};

void addTypeCallbacks(TypeConverter &types, const fr_conversion &conversion) {
  types.addConversion([&conversion](Type type) -> std::optional<Type> {
    if (!conversion.convert_type)
      return type;
    return unwrap(conversion.convert_type(wrap(type), conversion.data));
  });
  auto materialize = [&conversion](OpBuilder &builder, Type type, ValueRange inputs,
                                   Location loc) -> Value {
    if (conversion.materialize && inputs.size() == 1) {
      IRRewriter rewriter(builder);
      fr_builder b = builderAt(rewriter, loc);
      if (Value made =
              unwrap(conversion.materialize(&b, wrap(inputs[0]), wrap(type), conversion.data)))
        return made;
    }
    return UnrealizedConversionCastOp::create(builder, loc, type, inputs).getResult(0);
  };
  types.addSourceMaterialization(materialize);
  types.addTargetMaterialization(materialize);
}

bool typesAreLegal(const TypeConverter &types, Operation *op) {
  if (auto function = dyn_cast<FunctionOpInterface>(op))
    return types.isLegal(function.getArgumentTypes()) && types.isLegal(function.getResultTypes());
  return types.isLegal(op) &&
         llvm::all_of(op->getRegions(), [&](Region &region) { return types.isLegal(&region); });
}

using Legality = ConversionTarget::LegalizationAction;

void mark(ConversionTarget &target, MLIRContext *context, const char *names, Legality action,
          const ConversionTarget::DynamicLegalityCallbackFn &isLegal = nullptr) {
  for (StringRef name : splitNames(names)) {
    bool isOp = name.contains('.');
    if (isOp && isLegal)
      target.addDynamicallyLegalOp(OperationName(name, context), isLegal);
    else if (isOp)
      target.setOpAction(OperationName(name, context), action);
    else if (isLegal)
      target.addDynamicallyLegalDialect(isLegal, name);
    else
      target.setDialectAction(name, action);
  }
}

} // namespace

bool fr_apply_conversion(MlirOperation op, const fr_conversion *conversion) {
  MLIRContext *context = unwrap(op)->getContext();
  if (conversion->legal_if && !conversion->is_legal) {
    emitError(unwrap(op)->getLoc(), "a conversion with `legal_if` needs `is_legal`");
    return false;
  }
  fr_converter converter{*conversion, {}};
  addTypeCallbacks(converter.types, *conversion);
  auto byTypes = [&](Operation *inner) { return typesAreLegal(converter.types, inner); };
  auto byCallback = [&](Operation *inner) {
    return conversion->is_legal(wrap(inner), conversion->data);
  };

  ConversionTarget target(*context);
  RewritePatternSet patterns(context);
  target.addLegalOp<UnrealizedConversionCastOp>();
  mark(target, context, conversion->legal, Legality::Legal);
  if (conversion->convert_control_flow) {
    mark(target, context, "func, scf, cf", Legality::Dynamic, byTypes);
    populateFunctionOpInterfaceTypeConversionPattern("func.func", patterns, converter.types);
    populateCallOpTypeConversionPattern(patterns, converter.types);
    populateReturnOpTypeConversionPattern(patterns, converter.types);
    scf::populateSCFStructuralTypeConversions(converter.types, patterns);
    cf::populateCFStructuralTypeConversions(converter.types, patterns);
  }
  mark(target, context, conversion->legal_if_types_are, Legality::Dynamic, byTypes);
  mark(target, context, conversion->legal_if, Legality::Dynamic, byCallback);
  mark(target, context, conversion->illegal, Legality::Illegal);

  for (const fr_conversion_rule &rule : ArrayRef(conversion->rules, conversion->rule_count)) {
    if (rule.root)
      patterns.add(
          std::make_unique<ConversionRule>(StringRef(rule.root), rule, converter, context));
    else
      patterns.add(
          std::make_unique<ConversionRule>(ConversionRule::AnyOp(), rule, converter, context));
  }
  ConversionConfig config;
  // A fold would see half-converted operands.
  config.foldingMode = DialectConversionFoldingMode::Never;
  return succeeded(applyPartialConversion(unwrap(op), target, std::move(patterns), config));
}

void *fr_converter_data(fr_converter *converter) { return converter->conversion.data; }

MlirType fr_convert_type(fr_converter *converter, MlirType type) {
  return wrap(converter->types.convertType(unwrap(type)));
}

bool fr_convert_region(fr_converter *converter, MlirRegion from, MlirRegion to) {
  converter->rewriter->inlineRegionBefore(*unwrap(from), *unwrap(to), unwrap(to)->end());
  return succeeded(converter->rewriter->convertRegionTypes(unwrap(to), converter->types));
}
