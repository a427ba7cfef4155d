// C callbacks that change IR through a rewriter: rules and constant materialisation.
#include "ferrule/pass.h"
#include "lib/bridge/bridge.hpp"

#include <mlir/CAPI/Rewrite.h>
#include <mlir/Transforms/GreedyPatternRewriteDriver.h>

using namespace mlir;
using namespace ferrule;

namespace {

// Each sweep runs its worklist dry, so rules that need this many are undoing each other.
constexpr int maxSweeps = 64;

class Rule final : public RewritePattern {
public:
  using AnyOp = MatchAnyOpTypeTag;

  template <typename Root>
  Rule(Root root, const fr_rule &rule, MLIRContext *context)
      : RewritePattern(root, /*benefit=*/1, context), apply(rule.apply) {}

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    fr_builder builder = builderAt(rewriter, op->getLoc());
    return success(apply(&builder, wrap(op)));
  }

private:
  decltype(fr_rule::apply) apply;
};

} // namespace

fr_builder ferrule::builderAt(RewriterBase &rewriter, Location loc) {
  Block *block = rewriter.getInsertionBlock();
  bool atEnd = !block || rewriter.getInsertionPoint() == block->end();
  Operation *before = atEnd ? nullptr : &*rewriter.getInsertionPoint();
  return {wrap(rewriter.getContext()), wrap(loc), wrap(block), wrap(before), wrap(&rewriter)};
}

void ferrule::addRule(RewritePatternSet &patterns, const fr_rule &rule) {
  MLIRContext *context = patterns.getContext();
  if (rule.root)
    patterns.add(std::make_unique<Rule>(StringRef(rule.root), rule, context));
  else
    patterns.add(std::make_unique<Rule>(Rule::AnyOp(), rule, context));
}

Operation *TableDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                             Location loc) {
  if (!table.def->materialize_constant)
    return nullptr;
  IRRewriter rewriter(builder);
  fr_builder b = builderAt(rewriter, loc);
  return unwrap(table.def->materialize_constant(&b, wrap(value), wrap(type)));
}

bool fr_apply_rules(MlirOperation op, fr_rules rules) {
  RewritePatternSet patterns(unwrap(op)->getContext());
  for (const fr_rule &rule : ArrayRef(rules.items, rules.count))
    addRule(patterns, rule);
  GreedyRewriteConfig config;
  config.setUseTopDownTraversal(true)
      .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Normal)
      .setMaxIterations(maxSweeps);
  if (succeeded(applyPatternsGreedily(unwrap(op), std::move(patterns), config)))
    return true;
  emitError(unwrap(op)->getLoc()) << "rewrite rules still change the IR after " << maxSweeps
                                  << " sweeps";
  return false;
}
